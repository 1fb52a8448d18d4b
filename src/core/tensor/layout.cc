#include "core/tensor/layout.h"

#include <algorithm>
#include <numeric>

namespace singa {

bool IsBroadcast(const Tensor& x) {
  for (size_t axis = 0; axis < x.nDim(); ++axis) {
    if (x.stride()[axis] == 0 && x.shape()[axis] > 1) return true;
  }
  return false;
}

AxisOrder OrderInMemory(const Tensor& x) {
  AxisOrder order;
  std::iota(order.begin(), order.end(), 0);
  if (IsBroadcast(x)) return order;
  for (size_t next = 1; next < x.nDim(); ++next) {  // An insertion sort, which is stable.
    for (size_t i = next; i > 0 && x.stride()[order[i - 1]] < x.stride()[order[i]]; --i)
      std::swap(order[i - 1], order[i]);
  }
  return order;
}

std::vector<size_t> MemoryOrder(const Tensor& x) {
  const AxisOrder order = OrderInMemory(x);
  return {order.begin(), order.begin() + static_cast<ptrdiff_t>(x.nDim())};
}

Strides DenseStrides(const Tensor& x) {
  const AxisOrder order = OrderInMemory(x);
  Strides strides(x.nDim());
  size_t stride = 1;
  for (size_t i = x.nDim(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= std::max<size_t>(x.shape()[order[i]], 1);
  }
  return strides;
}

Strides StridesLike(const Shape& shape, std::initializer_list<const Tensor*> operands) {
  for (const Tensor* x : operands) {
    if (!x->empty() && x->shape() == shape && !IsBroadcast(*x)) return DenseStrides(*x);
  }
  return {};
}

bool IsDense(const Tensor& x) {
  const AxisOrder order = OrderInMemory(x);
  size_t stride = 1;
  for (size_t i = x.nDim(); i-- > 0 && x.Size() > 0; stride *= x.shape()[order[i]]) {
    if (x.shape()[order[i]] != 1 && x.stride()[order[i]] != stride) return false;
  }
  return true;
}

Tensor SafeToRead(const Tensor& x, const Tensor& out) {
  if (!x.SharesMemoryWith(out)) return x;
  const bool in_place =
      x.address() == out.address() && x.shape() == out.shape() && x.has_strides(out.stride());
  return in_place ? x : x.Clone();
}

}  // namespace singa
