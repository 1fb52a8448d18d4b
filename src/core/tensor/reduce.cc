#include <algorithm>
#include <limits>
#include <numeric>

#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

Tensor Reduce(ReduceOp op, const Tensor& x, const std::vector<size_t>& axes) {
  RequireAlike("Reduce", {{"x", x}});
  if (!IsFloating(x.data_type())) {  // Sums of bytes would not fit a byte.
    const bool extreme = op == ReduceOp::kMax || op == ReduceOp::kMin;
    const Tensor exact = Reduce(op, x.AsType(kFloat64), axes);
    Tensor result = exact.AsType(extreme ? x.data_type() : kInt);
    Require(op >= ReduceOp::kMax || Sum(result.AsType(kFloat64) != exact) == 0,
            "Reduce: a sum of these integers does not fit int32; convert them to float64 first");
    return result;
  }
  const auto reduced = [&](size_t axis) { return std::ranges::count(axes, axis) > 0; };
  size_t length = 1;
  for (const size_t axis : axes) {
    length *= x.shape(axis);
    Require(std::ranges::count(axes, axis) == 1, "Reduce: axis {} is named twice", axis);
  }
  if (op == ReduceOp::kArgMax) {
    Require(axes.size() == 1, "ArgMax: needs one axis, got {}", axes);
    Require(length <= std::numeric_limits<int32_t>::max(), "ArgMax: {} is too long", x.shape());
  }
  Require(length > 0 || op < ReduceOp::kMax, "Reduce: the axes {} of {} have no extreme", axes,
          x.shape());

  // The kernel wants the reduced axes next to each other in memory, which they mostly are.
  std::vector<size_t> order = MemoryOrder(x);
  const auto first =
      std::ranges::find_if(order, [&](size_t axis) { return reduced(axis) && x.shape(axis) > 1; });
  std::stable_partition(first, order.end(), reduced);
  const Tensor source = Contiguous(Transpose(x, order));

  // The result keeps the other axes' order in memory.
  AxisSplit split = {1, length, 1};
  Strides all_strides(x.nDim());
  for (auto axis = order.end(); axis != order.begin();) {
    if (reduced(*--axis)) continue;
    all_strides[*axis] = std::max<size_t>(split.outer * split.inner, 1);
    (axis < first ? split.outer : split.inner) *= x.shape(*axis);
  }
  Shape shape;
  Strides strides;
  for (size_t axis = 0; axis < x.nDim(); ++axis) {
    if (reduced(axis)) continue;
    shape.push_back(x.shape(axis));
    strides.push_back(all_strides[axis]);
  }
  const DataType type = op == ReduceOp::kArgMax ? kInt : x.data_type();
  if (length == 0) return {shape, x.device(), type};
  Tensor out = Tensor::Uninitialized(shape, x.device(), type, strides);
  Run("reduce", out, [&](Backend& backend) { backend.Reduce(op, split, source, out); });
  return out;
}

Tensor Reduce(ReduceOp op, const Tensor& x) {
  if (op == ReduceOp::kArgMax) return Reduce(op, Reshape(x, {x.Size()}), {0});
  std::vector<size_t> axes(x.nDim());
  std::iota(axes.begin(), axes.end(), 0);
  return Reduce(op, x, axes);
}

Tensor Average(const Tensor& x, size_t axis) {
  if (!IsFloating(x.data_type())) return Average(x.AsType(kFloat64), axis).AsType(kFloat32);
  return Sum(x, axis) / x.shape(axis);
}

}  // namespace singa
