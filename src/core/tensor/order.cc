// Operations that follow the order along an axis: running sums and sorting.
#include <utility>

#include "core/element_types.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/integers.h"

namespace singa {

// After the round with a step of s, each place holds the sum of the 2s values that end there.
void Backend::CumSum(const Tensor& x, Tensor& out) {
  const size_t length = x.shape(1);
  const Tensor sums = x.data_type() == kFloat64 ? x.Clone() : x.AsType(kFloat64);
  for (size_t step = 1; step < length; step *= 2) {
    Tensor later = SliceOn(sums, step, length, 1);
    later += SliceOn(sums, 0, length - step, 1);
  }
  out.CopyData(sums);
}

Tensor CumSum(const Tensor& x, int64_t axis) {
  if (x.nDim() == 0) return Reshape(CumSum(Reshape(x, {1}), axis), {});
  if (IsTracing()) return Noted({"CumSum", {x}, {{axis}}}, [&] { return CumSum(x, axis); });
  const Shape around = AroundAxis(x.shape(), AxisIn(axis, x.nDim()));
  const DataType type = x.data_type();
  if (!IsFloating(type))
    return ExactSums(x, around[1], [&](const Tensor& wide) { return CumSum(wide, axis); });
  if (!IsComputing(type)) return CumSum(x.AsType(kFloat32), axis).AsType(type);
  Operation op("CumSum", {x});
  Tensor sums = NewResult(x, around);
  Run("running sum", sums,
      [&](Backend& backend) { backend.CumSum(Contiguous(Reshape(x, around)), sums); });
  return op.Result(Reshape(sums, x.shape()),
                   [axis](const Tensor& dy) { return Flip(CumSum(Flip(dy, axis), axis), axis); });
}

void Backend::Count(Tensor& out) { out.CopyData(singa::CumSum(FullLike(out, 1), 0) - 1); }

Tensor Arange(size_t count, std::shared_ptr<Device> device, DataType type) {
  if (IsTracing()) return Noted({"Arange"}, [&] { return Arange(count, device, type); });
  if (!IsFloating(type) && type != kBool && count > 0)
    RequireFits(0, static_cast<double>(count - 1), type);
  Tensor numbers = Tensor::Uninitialized({count}, std::move(device), kFloat64);
  Run("count", numbers, [&](Backend& backend) { backend.Count(numbers); });
  return numbers.AsType(type);
}

std::pair<Tensor, Tensor> TopK(const Tensor& x, size_t k, int64_t axis, bool largest) {
  const size_t length = x.shape(AxisIn(axis, x.nDim()));
  Require(k <= length, "TopK: cannot take {} of the {} values along axis {}", k, length, axis);
  if (IsTracing()) {
    const Tensor places = Noted({"TopK", {x}, {IntsOf(k, axis, largest)}},
                                [&] { return TopK(x, k, axis, largest).second; });
    return {Gather(x, axis, places), places};
  }
  const DataType type = x.data_type();
  const Tensor lines =
      SwapAxes(x.Detach(), axis, -1).AsType(IsComputing(type) || type == kInt64 ? type : kFloat64);
  const size_t rows = AroundAxis(lines.shape(), x.nDim() - 1)[0];
  Tensor places = Tensor::Uninitialized({rows, k}, x.device(), kInt64);
  Run("sort", places, [&](Backend& backend) {
    backend.SortRows(Contiguous(Reshape(lines, {rows, length})), largest, places);
  });
  Shape shape = lines.shape();
  shape.back() = k;
  places = Contiguous(SwapAxes(Reshape(places, shape), axis, -1));
  return {Gather(x, axis, places), places};
}

std::pair<Tensor, Tensor> Sort(const Tensor& x, int64_t axis, bool descending) {
  return TopK(x, x.shape(AxisIn(axis, x.nDim())), axis, descending);
}

}  // namespace singa
