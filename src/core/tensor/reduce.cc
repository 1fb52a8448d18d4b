// Reductions along any axes, and what is composed of them.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "core/element_types.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/integers.h"
#include "core/tensor/layout.h"
#include "core/tensor/promotion.h"

namespace singa {
namespace {

size_t CountAlong(const Tensor& x, const std::vector<size_t>& axes) {
  size_t count = 1;
  for (const size_t axis : axes) count *= x.shape(axis);
  return count;
}

// The shape with each reduced axis as 1.
Shape KeptShape(Shape shape, const std::vector<size_t>& axes) {
  for (const size_t axis : axes) shape[axis] = 1;
  return shape;
}

// x with the reduced axes joined into a last one.
Tensor WithReducedLast(const Tensor& x, const std::vector<size_t>& axes) {
  std::vector<size_t> order;
  Shape shape;
  for (size_t axis = 0; axis < x.nDim(); ++axis) {
    if (std::ranges::count(axes, axis) > 0) continue;
    order.push_back(axis);
    shape.push_back(x.shape(axis));
  }
  order.insert(order.end(), axes.begin(), axes.end());
  shape.push_back(CountAlong(x, axes));
  return Reshape(Transpose(x, order), shape);
}

Tensor ReduceIntegers(ReduceOp op, const Tensor& x, const std::vector<size_t>& axes) {
  const DataType type = x.data_type();
  if (op < ReduceOp::kMax) {
    const Tensor terms = op == ReduceOp::kSum      ? x
                         : op == ReduceOp::kSumAbs ? Abs(x.AsType(kInt64))
                                                   : Square(x.AsType(kInt64));
    Tensor sums = ExactSums(terms, CountAlong(x, axes),
                            [&](const Tensor& wide) { return Reduce(ReduceOp::kSum, wide, axes); });
    if (type == kInt64 || type == kBool) return sums;
    return At("Reduce: a sum of these integers does not fit int32",
              [&] { return AsTypeChecked(sums, kInt); });
  }
  if (type != kInt64 || MagnitudeBound(x) < 0x1p53)
    return Reduce(op, x.AsType(kFloat64), axes).AsType(op == ReduceOp::kArgMax ? kInt : type);
  const auto [value, place] = TopK(WithReducedLast(x, axes), 1, -1, op != ReduceOp::kMin);
  return Squeeze(op == ReduceOp::kArgMax ? place.AsType(kInt) : value, -1);
}

Tensor ReduceFloating(ReduceOp op, const Tensor& x, const std::vector<size_t>& axes) {
  const auto reduced = [&](size_t axis) { return std::ranges::count(axes, axis) > 0; };
  const size_t length = CountAlong(x, axes);
  // The kernel wants the reduced axes next to each other in memory, which they mostly are.
  std::vector<size_t> order = MemoryOrder(x);
  const auto first =
      std::ranges::find_if(order, [&](size_t axis) { return reduced(axis) && x.shape(axis) > 1; });
  std::optional<Tensor> arranged;
  if (!IsDense(x) || !std::is_partitioned(first, order.end(), reduced)) {
    std::stable_partition(first, order.end(), reduced);
    arranged = Contiguous(Transpose(x, order));
  }

  // The result keeps the other axes' order in memory.
  AxisSplit split = {1, length, 1};
  std::array<size_t, kMaxRank> all_strides = {};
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
  Tensor out = Tensor::Uninitialized(shape, x.device(), type, std::move(strides));
  Run("reduce", out,
      [&](Backend& backend) { backend.Reduce(op, split, arranged ? *arranged : x, out); });
  return out;
}

Note NoteOf(ReduceOp op, const Tensor& x, const std::vector<size_t>& axes) {
  constexpr std::array kNames = {"ReduceSum", "ReduceL1",  "ReduceSumSquare",
                                 "ReduceMax", "ReduceMin", "ArgMax"};
  return {kNames.at(static_cast<size_t>(op)), {x}, {IntsOf(axes)}};
}

Tensor ReduceAlong(ReduceOp op, const Tensor& x, const Axes& axes, bool keep) {
  const std::vector<size_t> reduced = axes.In(x.nDim());
  const bool among_all = op == ReduceOp::kArgMax && (axes.all() || x.nDim() == 0);
  Tensor y = among_all ? Reduce(op, x) : Reduce(op, x, reduced);
  if (keep) y.Reshape(KeptShape(x.shape(), reduced));
  return y;
}

// AsReal, but float16 is widened too: its sums overflow long before their mean or root does.
Tensor Summable(const Tensor& x) {
  return x.data_type() == kFloat16 ? x.AsType(kFloat32) : AsReal(x);
}

// The root of `sum`, with a gradient of 0 and not NaN where that is 0.
Tensor SafeRoot(const Tensor& sum, double p) {
  const auto root = [&](const Tensor& x) { return p == 2 ? Sqrt(x) : Pow(x, 1 / p); };
  return IsTracked(sum) ? Where(sum, root(Where(sum, sum, 1)), 0) : root(sum);
}

}  // namespace

Tensor Reduce(ReduceOp op, const Tensor& x, const std::vector<size_t>& axes) {
  if (IsTracing()) return Noted(NoteOf(op, x, axes), [&] { return Reduce(op, x, axes); });
  Operation operation("Reduce", {x});
  RequireAlike("Reduce", {{"x", x}});
  const size_t length = CountAlong(x, axes);
  for (const size_t axis : axes)
    Require(std::ranges::count(axes, axis) == 1, "Reduce: axis {} is named twice", axis);
  if (op == ReduceOp::kArgMax) {
    Require(axes.size() == 1, "ArgMax: needs one axis, got {}", axes);
    Require(length <= std::numeric_limits<int32_t>::max(), "ArgMax: {} is too long", x.shape());
  }
  Require(length > 0 || op < ReduceOp::kMax, "Reduce: the axes {} of {} have no extreme", axes,
          x.shape());
  const DataType type = x.data_type();
  if (!IsFloating(type)) return ReduceIntegers(op, x, axes);
  Tensor y = IsComputing(type) ? ReduceFloating(op, x, axes)
                               : ReduceFloating(op, x.AsType(kFloat32), axes);
  if (op == ReduceOp::kArgMax) return y;
  if (y.data_type() != type) y = y.AsType(type);
  if (!operation) return y;
  if (op == ReduceOp::kSum) {
    return operation.Result(std::move(y), [axes, shape = x.shape()](const Tensor& dy) {
      return Broadcast(Reshape(dy, KeptShape(shape, axes)), shape);
    });
  }
  return operation.Result(
      y, [op, axes, x = operation.Save(x),
          y = op < ReduceOp::kMax ? SavedTensor() : operation.SaveOutput(y)](const Tensor& dy) {
        const Shape kept = KeptShape((*x).shape(), axes);
        const Tensor each = Reshape(dy, kept);
        if (op < ReduceOp::kMax) return op == ReduceOp::kSumAbs ? Sign(*x) * each : *x * (2 * each);
        const Tensor extremes = *x == Reshape(*y, kept);
        return extremes * (each / Sum(extremes, axes, kKeepAxes));
      });
}

Tensor Reduce(ReduceOp op, const Tensor& x) {
  if (op == ReduceOp::kArgMax) return Reduce(op, Reshape(x, {x.Size()}), {0});
  return Reduce(op, x, Axes().In(x.nDim()));
}

Tensor Sum(const Tensor& x, const Axes& axes, bool keep) {
  return ReduceAlong(ReduceOp::kSum, x, axes, keep);
}
Tensor Max(const Tensor& x, const Axes& axes, bool keep) {
  return ReduceAlong(ReduceOp::kMax, x, axes, keep);
}
Tensor Min(const Tensor& x, const Axes& axes, bool keep) {
  return ReduceAlong(ReduceOp::kMin, x, axes, keep);
}
Tensor ArgMax(const Tensor& x, const Axes& axis, bool keep) {
  return ReduceAlong(ReduceOp::kArgMax, x, axis, keep);
}

// −1 − x reverses the order of all int64, where −x would overflow.
Tensor ArgMin(const Tensor& x, const Axes& axis, bool keep) {
  return ArgMax(IsFloating(x.data_type()) ? -x.Detach() : -1 - x.AsType(kInt64), axis, keep);
}

Tensor Any(const Tensor& x, const Axes& axes, bool keep) {
  return Sum(x.AsType(kBool).AsType(kFloat32), axes, keep).AsType(kBool);
}
Tensor All(const Tensor& x, const Axes& axes, bool keep) {
  return LogicalNot(Any(LogicalNot(x), axes, keep));
}

// By halves, so that the gradient needs no division by an element that may be 0.
Tensor Prod(const Tensor& x, const Axes& axes, bool keep) {
  const std::vector<size_t> reduced = axes.In(x.nDim());
  if (IsTracing())
    return Noted({"ReduceProd", {x}, {IntsOf(reduced)}}, [&] { return Prod(x, axes, keep); });
  Tensor factors = WithReducedLast(IsFloating(x.data_type()) ? x : x.AsType(kInt64), reduced);
  do {
    const size_t count = factors.shape().back();
    const size_t half = std::max<size_t>(DivideUp(count, 2), 1);
    const auto halves =
        SplitOn(Pad(factors, {0, static_cast<int64_t>((2 * half) - count)}, PadMode::kConstant, 1),
                {half, half}, -1);
    factors = halves[0] * halves[1];
  } while (factors.shape().back() > 1);
  return keep ? Reshape(factors, KeptShape(x.shape(), reduced)) : Squeeze(factors, -1);
}

Tensor Mean(const Tensor& x, const Axes& axes, bool keep) {
  if (IsTracing())
    return Noted({"ReduceMean", {x}, {IntsOf(axes.In(x.nDim()))}},
                 [&] { return Mean(x, axes, keep); });
  return AsResultOf(x, Sum(Summable(x), axes, keep) / CountAlong(x, axes.In(x.nDim())));
}

void internal::RequireUntrackedSum(const Tensor& x) {
  Require(!IsTracked(x),
          "Sum(x) is a number on the host, through which no gradient flows; use Sum(x, {{}}) for a "
          "tensor, or detach x (Detach)");
}

Tensor Average(const Tensor& x, size_t axis) { return Mean(x, axis); }

Tensor Var(const Tensor& x, const Axes& axes, bool keep, double correction) {
  const Tensor values = Summable(x);
  const Tensor squares =
      ReduceAlong(ReduceOp::kSumSquares, values - Mean(values, axes, kKeepAxes), axes, keep);
  const auto count = static_cast<double>(CountAlong(x, axes.In(x.nDim())));
  return AsResultOf(x, squares / std::max(count - correction, 0.0));
}

Tensor Std(const Tensor& x, const Axes& axes, bool keep, double correction) {
  return AsResultOf(x, SafeRoot(Var(Summable(x), axes, keep, correction), 2));
}

// Any shift gives the same function, so the largest value, which keeps exp in range, is a constant.
Tensor LogSumExp(const Tensor& x, const Axes& axes, bool keep) {
  const Tensor values = Summable(x);
  if (x.Size() == 0) return AsResultOf(x, Log(Sum(values, axes, keep)));
  const Tensor largest = Max(values.Detach(), axes, kKeepAxes);
  const Tensor shift = Where(Abs(largest) < HUGE_VAL, largest, 0);
  const Tensor y = Log(Sum(Exp(values - shift), axes, keep));
  return AsResultOf(x, y + Reshape(shift, y.shape()));
}

Tensor Norm(const Tensor& x, double p, const Axes& axes, bool keep) {
  Require(p > 0, "Norm: p must be above 0, got {}", p);
  const Tensor values = Summable(x);
  if (p == HUGE_VAL) return AsResultOf(x, Max(Abs(values), axes, keep));
  if (p == 1) return AsResultOf(x, ReduceAlong(ReduceOp::kSumAbs, values, axes, keep));
  const Tensor sum = p == 2 ? ReduceAlong(ReduceOp::kSumSquares, values, axes, keep)
                            : Sum(Pow(Abs(values), p), axes, keep);
  return AsResultOf(x, SafeRoot(sum, p));
}

Tensor SumTo(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Require(BroadcastShape(x.shape(), shape) == x.shape(), "SumTo: {} does not broadcast to {}",
          shape, x.shape());
  const size_t added = x.nDim() - shape.size();
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < x.nDim(); ++axis) {
    if (x.shape()[axis] != (axis < added ? 1 : shape[axis - added])) axes.push_back(axis);
  }
  return Reshape(axes.empty() ? x : Reduce(ReduceOp::kSum, x, axes), shape);
}

}  // namespace singa
