// Convolution and pooling in one to three dimensions.
#include <algorithm>
#include <array>

#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

std::string_view PaddingOf(const Call& c) {
  return c.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// An odd one goes to the end that the call names.
void SharePadding(const Call& c, size_t total, WindowAxis& w) {
  w.before = PaddingOf(c) == "SAME_UPPER" ? total / 2 : total - (total / 2);
  w.after = total - w.before;
}

// `weight` is empty for pooling.
GridWindow WindowOf(const Call& c, const Shape& weight = {}) {
  const Shape& shape = c.inputs[0].tensor.shape();
  Require(shape.size() >= 3 && shape.size() <= 5, "it needs 1 to 3 axes after the channels, got {}",
          shape);
  Require(weight.empty() || weight.size() == shape.size(), "a weight {} does not suit {}", weight,
          shape);
  const size_t count = shape.size() - 2;
  const auto sizes = [&](std::string_view name, size_t length, int64_t least) {
    const Ints list = c.Attribute(name, length, least);
    return Shape(list.begin(), list.end());
  };
  const Shape kernel =
      weight.empty() ? sizes("kernel_shape", count, 1) : Shape(weight.begin() + 2, weight.end());
  const Shape strides = sizes("strides", count, 1);
  const Shape dilations = sizes("dilations", count, 1);
  const Shape pads = sizes("pads", 2 * count, 0);
  GridWindow window(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t length = shape[i + 2];
    Require(length > 0 && length <= INT32_MAX && kernel[i] > 0 && kernel[i] <= INT32_MAX,
            "an axis or the window is empty or too long");
    WindowAxis& w = window[i] = {kernel[i], strides[i], pads[i], pads[i + count], dilations[i]};
    const size_t reach = ((length - 1) / w.stride * w.stride) + w.span();
    if (PaddingOf(c).starts_with("SAME")) SharePadding(c, std::max(reach, length) - length, w);
  }
  return window;
}

size_t GroupsOf(const Call& c) {
  Require(c.Int("group", 1) > 0, "group must be above 0");
  return c.Int("group", 1);
}

// A fourth input is a factor of the first, which fusion has found.
Tensor Convolved(Call c) {
  if (c.Has(3) && c[0].Size() < c[3].Size()) std::swap(c.inputs[0], c.inputs[3]);
  const FilterBank* filters = c.inputs[1].filters;
  if (c.Has(3) &&
      (filters == nullptr || BroadcastShape(c[0].shape(), c[3].shape()) != c[0].shape())) {
    c.inputs[0] = {Arithmetic(MapOp::kMultiply, c[0], c[3])};
    c.inputs.pop_back();
  }
  const Tensor x = c[0];
  const GridConvolution grid = {WindowOf(c, c.inputs[1].tensor.shape()), GroupsOf(c)};
  if (grid.window.size() == 3) c.Loop(grid.window[0].kernel);
  if (filters == nullptr)
    return Finished(c, ConvolveGrid(grid.window, x, WeightOf(c, 1, 0), c.Optional(2), grid.groups));
  Epilogue epilogue = {.bias = c.Optional(2)};
  const Shape shape = grid.OutputShape(x.shape(), c.inputs[1].tensor.shape());
  if (c.addends.size() == 1 && c.addends[0].shape() == shape)
    epilogue.residual = std::exchange(c.addends, {})[0].To(c.device);
  TakeEnding(c, epilogue);
  return Finished(c, grid.Apply(x, *filters, epilogue, c.Optional(3)));
}

Tensor ConvolvedBack(const Call& c) {
  GridWindow window = WindowOf(c, c[1].shape());
  const Ints padding = c.Attribute("output_padding", window.size(), 0);
  const Ints stated = c.Attribute("output_shape", window.size(), 0);
  Shape extra(padding.begin(), padding.end());
  for (size_t i = 0; i < window.size(); ++i) {
    if (stated[i] == 0 && !PaddingOf(c).starts_with("SAME")) continue;
    WindowAxis& w = window[i];
    const size_t length = c[0].shape(i + 2);
    const size_t whole = ((length - 1) * w.stride) + w.span() + extra[i];
    const size_t wanted = stated[i] > 0 ? static_cast<size_t>(stated[i]) : length * w.stride;
    SharePadding(c, std::max(whole, wanted) - wanted, w);
    extra[i] += std::max(whole, wanted) - whole;
  }
  return ConvolveGridTransposed(window, c[0], c[1], c.Optional(2), GroupsOf(c), extra);
}

Tensor Pooled(const Call& c, const Tensor& x, PoolKind kind) {
  const GridWindow window = WindowOf(c);
  const bool dilated = std::ranges::max(window, {}, &WindowAxis::dilation).dilation > 1;
  for (const WindowAxis& w : window) c.Loop(dilated ? w.kernel : 0);
  return PoolGrid(window, IsFloating(x.data_type()) ? x : x.AsType(kFloat32), kind,
                  c.Int("ceil_mode") != 0)
      .AsType(x.data_type());
}

Tensor AveragesOfWindows(const Call& c) {
  return Pooled(
      c, c[0],
      c.Int("count_include_pad") != 0 ? PoolKind::kAverage : PoolKind::kAverageWithoutPadding);
}

Tensor NormsOfWindows(const Call& c) {
  const auto p = static_cast<double>(c.Int("p", 2));
  return Pow(Pooled(c, Pow(Abs(c[0]), p), PoolKind::kSum), 1 / p);
}

// clang-format off
constexpr auto kWindowOps = std::to_array<Op>({
    {"Conv", SINGA_ONNX(Convolved(c)), "auto_pad dilations group kernel_shape pads strides", "xxX"},
    {"ConvTranspose", SINGA_ONNX(ConvolvedBack(c)), "auto_pad dilations group kernel_shape output_padding output_shape pads strides", "xxX"},
    {"MaxPool", SINGA_ONNX(Pooled(c, c[0], PoolKind::kMaximum)), "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
    {"AveragePool", SINGA_ONNX(AveragesOfWindows(c)), "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"LpPool", SINGA_ONNX(NormsOfWindows(c)), "auto_pad ceil_mode dilations kernel_shape p pads strides"},
});
// clang-format on

}  // namespace

std::span<const Op> WindowOps() { return kWindowOps; }

}  // namespace singa::onnx
