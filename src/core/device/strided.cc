#include "core/device/strided.h"

#include "core/tensor/layout.h"
#include "singa-like/core/tensor.h"

namespace singa {

StridedWalk StridedWalk::Over(const Tensor& out, const Tensor& x, const Tensor& y,
                              const Tensor& z) {
  StridedWalk walk = {};
  const AxisOrder order = OrderInMemory(out);
  for (size_t i = out.nDim(); i-- > 0;) {
    const size_t axis = order[i];
    if (out.shape()[axis] == 1) continue;
    const auto along = [&](const Tensor& t) { return t.empty() ? 0 : t.stride()[axis]; };
    const Offsets step = {along(out), along(x), along(y), along(z)};
    if (walk.rank > 0) {
      size_t& size = walk.size[walk.rank - 1];
      const Offsets& inner = walk.stride[walk.rank - 1];
      if (step.out == inner.out * size && step.x == inner.x * size && step.y == inner.y * size &&
          step.z == inner.z * size) {
        size *= out.shape()[axis];
        continue;
      }
    }
    walk.size[walk.rank] = out.shape()[axis];
    walk.stride[walk.rank++] = step;
  }
  if (walk.rank == 0) walk = {1, {1}, {{1, 0, 0, 0}}};
  return walk;
}

}  // namespace singa
