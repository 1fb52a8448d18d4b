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
GridWindow WindowOf(const Call& c, const Shape& shape, const Shape& weight = {}) {
  Require(shape.size() >= 3 && shape.size() <= 5, "it needs 1 to 3 axes after the channels, got {}",
          shape);
  Require(weight.empty() || weight.size() == shape.size(), "a weight {} does not suit {}", weight,
          shape);
  const size_t count = shape.size() - 2;
  const Ints kernel = weight.empty() ? c.Attribute("kernel_shape", count, 1)
                                     : Ints(weight.begin() + 2, weight.end());
  const Ints strides = c.Attribute("strides", count, 1);
  const Ints dilations = c.Attribute("dilations", count, 1);
  const Ints pads = c.Attribute("pads", 2 * count, 0);
  const bool same = PaddingOf(c).starts_with("SAME");
  GridWindow window(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t length = shape[i + 2];
    Require(length > 0 && length <= INT32_MAX && kernel[i] > 0 && kernel[i] <= INT32_MAX,
            "an axis or the window is empty or too long");
    const auto of = [&](const Ints& list, size_t skipped = 0) {
      return static_cast<size_t>(list[skipped + i]);
    };
    WindowAxis& w = window[i] = {of(kernel), of(strides), of(pads), of(pads, count), of(dilations)};
    const size_t reach = ((length - 1) / w.stride * w.stride) + w.span();
    if (same) SharePadding(c, std::max(reach, length) - length, w);
  }
  return window;
}

size_t GroupsOf(const Call& c) {
  Require(c.Int("group", 1) > 0, "group must be above 0");
  return c.Int("group", 1);
}

// A fourth input is a factor of the first, which fusion has found.
Tensor Convolved(const Call& c) {
  const bool swapped = c.Has(3) && c[0].Size() < c[3].Size();
  Tensor x = c[swapped ? 3 : 0];
  Tensor gate = c.Optional(swapped ? 0 : 3);
  const Value& weight = c.inputs[1];
  if (c.Has(3) &&
      (weight.filters == nullptr || BroadcastShape(x.shape(), gate.shape()) != x.shape()))
    x = Arithmetic(MapOp::kMultiply, x, std::exchange(gate, {}));
  const GridConvolution grid = {WindowOf(c, x.shape(), weight.tensor.shape()), GroupsOf(c)};
  if (grid.window.size() == 3) c.Loop(grid.window[0].kernel);
  if (weight.filters == nullptr) {
    return Finished(c, ConvolveGrid(grid.window, x, WeightOf(c, 1, 0), c.Optional(2), grid.groups),
                    c.addends);
  }
  return Finished(
      c, grid.OutputShape(x.shape(), weight.tensor.shape()), c.Optional(2), c.addends,
      [&](Epilogue epilogue) { return grid.Apply(x, *weight.filters, std::move(epilogue), gate); });
}

Tensor ConvolvedBack(const Call& c) {
  GridWindow window = WindowOf(c, c[0].shape(), c[1].shape());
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
  const GridWindow window = WindowOf(c, x.shape());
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
