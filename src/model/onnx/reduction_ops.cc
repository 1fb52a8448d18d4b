// Ops that reduce axes, or run along one.
#include <algorithm>
#include <array>

#include "model/onnx/op.h"
#include "singa-like/core/nn_ops.h"

namespace singa::onnx {
namespace {

using Reducer = Tensor (*)(const Tensor&, const Axes&, bool);

Tensor Reduced(const Call& c, Reducer reduce) {
  const Tensor& x = c[0];
  const Ints axes = c.List(1, "axes");
  const bool keep = c.Int("keepdims", 1) != 0;
  const Tensor y = !axes.empty()                        ? reduce(x, axes, keep)
                   : c.Int("noop_with_empty_axes") != 0 ? reduce(Unsqueeze(x, -1), -1, false)
                                                        : reduce(x, {}, keep);
  return CastTo(y, x.data_type());
}

// The extreme of no values is the type's other extreme.
template <bool kLargest>
Tensor Extreme(const Tensor& x, const Axes& axes, bool keep) {
  if (x.data_type() == kBool) return kLargest ? Any(x, axes, keep) : All(x, axes, keep);
  if (x.Size() > 0) return kLargest ? Max(x, axes, keep) : Min(x, axes, keep);
  return FullLike(Sum(x.AsType(kFloat64), axes, keep), kLargest ? -HUGE_VAL : HUGE_VAL)
      .AsType(x.data_type());
}

Tensor Wide(const Tensor& x) { return IsFloating(x.data_type()) ? x : x.AsType(kFloat64); }

Tensor MeanOf(const Tensor& x, const Axes& axes, bool keep) { return Mean(Wide(x), axes, keep); }
Tensor SumOfSizes(const Tensor& x, const Axes& axes, bool keep) { return Sum(Abs(x), axes, keep); }
Tensor SumOfSquares(const Tensor& x, const Axes& axes, bool keep) {
  return Sum(Square(Wide(x)), axes, keep);
}
Tensor Length(const Tensor& x, const Axes& axes, bool keep) { return Norm(Wide(x), 2, axes, keep); }
Tensor LogOfSum(const Tensor& x, const Axes& axes, bool keep) {
  return Log(Sum(Wide(x), axes, keep));
}

Tensor PlaceOfExtreme(const Call& c, Reducer find) {
  const size_t axis = c.Axis(0);
  const bool keep = c.Int("keepdims", 1) != 0;
  if (c.Int("select_last_index") == 0) return find(c[0], axis, keep).AsType(kInt64);
  return (c[0].shape(axis) - 1) - find(Flip(c[0], axis), axis, keep).AsType(kInt64);
}

Tensor RunningSums(const Call& c) {
  const size_t axis = AxisOf(c.Whole(1), c[0].nDim());
  const auto turned = [&](const Tensor& x) { return c.Int("reverse") != 0 ? Flip(x, axis) : x; };
  Tensor x = turned(c[0]);
  if (c.Int("exclusive") != 0) {
    Ints shift(2 * x.nDim());
    shift[axis] = 1;
    x = SliceOn(Padded(x, 0, shift), 0, x.shape(axis), axis);
  }
  return CastTo(turned(CumSum(x, static_cast<int64_t>(axis))), x.data_type());
}

Tensor OverImages(const Tensor& x, Reducer reduce) {
  Ints axes;
  for (int64_t axis = 2; std::cmp_less(axis, x.nDim()); ++axis) axes.push_back(axis);
  return reduce(x, axes, kKeepAxes);
}

Tensor GlobalAverage(const Tensor& x) {
  if (x.nDim() != 4 || x.Size() == 0) return OverImages(x, Mean);
  return Pool({.window = {{x.shape(2), x.shape(3)}}, .maximum = false}, x);
}

// PyTorch's newer exporter writes a global average so.
Tensor Averaged(const Call& c) {
  const Tensor& x = c[0];
  Shape axes = Axes(c.List(1, "axes")).In(x.nDim());
  std::ranges::sort(axes);
  if (x.nDim() != 4 || axes != Shape{2, 3} || !IsFloating(x.data_type())) return Reduced(c, MeanOf);
  return c.Int("keepdims", 1) != 0 ? GlobalAverage(x) : Squeeze(GlobalAverage(x), {2, 3});
}

constexpr std::string_view kOfReductions = "axes keepdims noop_with_empty_axes";

// clang-format off
constexpr auto kReductionOps = std::to_array<Op>({
    {"ReduceL1", SINGA_ONNX(Reduced(c, SumOfSizes)), kOfReductions, "xS"},
    {"ReduceL2", SINGA_ONNX(Reduced(c, Length)), kOfReductions, "xS"},
    {"ReduceLogSum", SINGA_ONNX(Reduced(c, LogOfSum)), kOfReductions, "xS"},
    {"ReduceLogSumExp", SINGA_ONNX(Reduced(c, LogSumExp)), kOfReductions, "xS"},
    {"ReduceMax", SINGA_ONNX(Reduced(c, Extreme<true>)), kOfReductions, "xS"},
    {"ReduceMean", SINGA_ONNX(Averaged(c)), kOfReductions, "xS"},
    {"ReduceMin", SINGA_ONNX(Reduced(c, Extreme<false>)), kOfReductions, "xS"},
    {"ReduceProd", SINGA_ONNX(Reduced(c, Prod)), kOfReductions, "xS"},
    {"ReduceSum", SINGA_ONNX(Reduced(c, Sum)), kOfReductions, "xS"},
    {"ReduceSumSquare", SINGA_ONNX(Reduced(c, SumOfSquares)), kOfReductions, "xS"},
    {"ArgMax", SINGA_ONNX(PlaceOfExtreme(c, ArgMax)), "axis keepdims select_last_index"},
    {"ArgMin", SINGA_ONNX(PlaceOfExtreme(c, ArgMin)), "axis keepdims select_last_index"},
    {"CumSum", SINGA_ONNX(RunningSums(c)), "exclusive reverse", "xs"},
    {"GlobalAveragePool", SINGA_ONNX(GlobalAverage(c[0]))},
    {"GlobalMaxPool", SINGA_ONNX(OverImages(c[0], Max))},
});
// clang-format on

}  // namespace

std::span<const Op> ReductionOps() { return kReductionOps; }

}  // namespace singa::onnx
