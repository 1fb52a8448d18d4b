// Softmax and normalisations.
#include <array>

#include "model/onnx/op.h"
#include "singa-like/core/nn_ops.h"

namespace singa::onnx {
namespace {

// Before opset 13, the axes from `axis` on count as one.
template <Tensor (*kAlong)(const Tensor&, int64_t)>
Tensors Shares(const Call& c) {
  if (c.opset >= 13) return {kAlong(c[0], c.Int("axis", -1))};
  return {Reshape(kAlong(FlattenAxes(c[0], static_cast<int64_t>(c.Axis(1))), -1), c[0].shape())};
}

double EpsilonOf(const Call& c) { return c.Real("epsilon", 1e-5F); }

Tensor ByStatistics(const Call& c) {
  Require(c.Int("training_mode") == 0 && c.Int("spatial", 1) == 1,
          "batch norm in training mode is not supported; export the model in evaluation mode");
  const Tensor& x = c[0];
  const auto vector = [&](size_t input) { return c[input].AsType(x.data_type()); };
  return BatchNormalize(x, vector(1), vector(2), vector(3).Detach(), vector(4).Detach(),
                        {.training = false, .epsilon = EpsilonOf(c)});
}

Shape TailOf(const Call& c) {
  const Shape shape = c[0].shape();
  return {shape.begin() + static_cast<ptrdiff_t>(c.Axis(-1)), shape.end()};
}

Tensors ByLayer(const Call& c) {
  const Tensor& x = c[0];
  const Shape over = TailOf(c);
  const Tensor bias = c.Optional(2);
  Tensor y;
  if (c[1].shape() == over && (bias.empty() || bias.shape() == over)) {
    y = LayerNormalize(x, over, c[1], bias, EpsilonOf(c));
  } else {
    y = LayerNormalize(x, over, {}, {}, EpsilonOf(c)) * c[1];
    if (!bias.empty()) y = y + bias;
  }
  if (!c.Wants(1) && !c.Wants(2)) return {y};
  Shape axes;
  for (size_t axis = c.Axis(-1); axis < x.nDim(); ++axis) axes.push_back(axis);
  return {y, Mean(x, axes, kKeepAxes), Rsqrt(Var(x, axes, kKeepAxes, 0) + EpsilonOf(c))};
}

Tensor ByRootMeanSquare(const Call& c) {
  const Shape over = TailOf(c);
  const Tensor x = c[0].AsType(c[1].data_type());
  if (c[1].shape() == over) return RmsNormalize(x, over, c[1], EpsilonOf(c));
  return RmsNormalize(x, over, {}, EpsilonOf(c)) * c[1];
}

// Before opset 21, the scale and the bias have a value for each group.
Tensor ByGroup(const Call& c) {
  const int64_t groups = c.Int("num_groups");
  Require(groups > 0, "num_groups must be above 0");
  const auto for_channels = [&](const Tensor& vector) {
    if (c.opset >= 21) return vector;
    return FlattenAxes(
        Broadcast(Unsqueeze(vector, 1), {static_cast<size_t>(groups), c[0].shape(1) / groups}));
  };
  return GroupNormalize(c[0], groups, for_channels(c[1]), for_channels(c[2]), EpsilonOf(c));
}

Tensor ByLength(const Call& c) {
  const Tensor length = Norm(c[0], static_cast<double>(c.Int("p", 2)), c.Axis(-1), kKeepAxes);
  return c[0] / Where(Equal(length, 0), 1, length);
}

Tensor ByMoments(const Call& c) {
  const Ints axes = c.Find("axes") != nullptr ? c.Attribute("axes") : Ints{0, 2, 3};
  return (c[0] - Mean(c[0], axes, kKeepAxes)) / (Std(c[0], axes, kKeepAxes, 0) + 1e-9);
}

Tensor ByNeighbours(const Call& c) {
  const Tensor& x = c[0];
  const int64_t size = c.Int("size");
  Require(size > 0 && size <= INT32_MAX && x.nDim() > 1, "it needs channels, and a size above 0");
  c.Loop(size);
  Ints pads(2 * x.nDim());
  pads[1] = (size - 1) / 2;
  pads[1 + x.nDim()] = size / 2;
  const Tensor squares = Padded(Square(x), 0, pads);
  Tensor sum = SliceOn(squares, 0, x.shape(1), 1);
  for (int64_t i = 1; i < size; ++i) sum = sum + SliceOn(squares, i, i + x.shape(1), 1);
  return x / Pow((sum * (c.Real("alpha", 1e-4) / static_cast<double>(size))) + c.Real("bias", 1),
                 c.Real("beta", 0.75));
}

// clang-format off
constexpr auto kNormOps = std::to_array<Op>({
    {"Softmax", Shares<SoftmaxAlong>, "axis"},
    {"LogSoftmax", Shares<LogSoftmax>, "axis"},
    {"BatchNormalization", SINGA_ONNX(ByStatistics(c)), "epsilon momentum spatial training_mode", "xxxss"},
    {"InstanceNormalization", SINGA_ONNX(GroupNormalize(c[0], c[0].shape(1), c[1], c[2], EpsilonOf(c))), "epsilon", "xxx"},
    {"GroupNormalization", SINGA_ONNX(ByGroup(c)), "epsilon num_groups stash_type", "xxx"},
    {"LayerNormalization", ByLayer, "axis epsilon stash_type", "xxX", 3},
    {"RMSNormalization", SINGA_ONNX(ByRootMeanSquare(c)), "axis epsilon stash_type", "xx"},
    {"LpNormalization", SINGA_ONNX(ByLength(c)), "axis p"},
    {"MeanVarianceNormalization", SINGA_ONNX(ByMoments(c)), "axes"},
    {"LRN", SINGA_ONNX(ByNeighbours(c)), "alpha beta bias size"},
});
// clang-format on

}  // namespace

std::span<const Op> NormOps() { return kNormOps; }

}  // namespace singa::onnx
