// Convolution and pooling in one to three dimensions.
#include <algorithm>
#include <array>

#include "core/tensor/convolution_ops.h"
#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

// A window along one axis.
struct Side {
  int64_t length, kernel, stride, dilation, before, after;

  int64_t span() const { return ((kernel - 1) * dilation) + 1; }
  int64_t Places(bool ceil = false) const {
    const int64_t room = length + before + after - span();
    Require(room >= 0, "a window of {} does not fit an axis of {}", span(),
            length + before + after);
    const int64_t places = ((room + (ceil ? stride - 1 : 0)) / stride) + 1;
    return ceil && (places - 1) * stride >= length + before ? places - 1 : places;
  }
  void PadBy(int64_t total, bool more_after) {
    const int64_t half = total >> 1;  // NOLINT(*-signed-bitwise): rounds down
    before = more_after ? half : total - half;
    after = total - before;
  }
};
using Sides = std::vector<Side>;

std::string_view PaddingOf(const Call& c) {
  return c.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// `weight` is empty for pooling.
Sides SidesOf(const Call& c, const Shape& weight = {}) {
  const Shape shape = c[0].shape();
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
  Sides sides;
  for (size_t i = 0; i < count; ++i) {
    Require(shape[i + 2] <= INT32_MAX && kernel[i] <= INT32_MAX && kernel[i] > 0,
            "an axis is too long, or the window is empty");
    Side& s = sides.emplace_back(Side{static_cast<int64_t>(shape[i + 2]), kernel[i], strides[i],
                                      dilations[i], pads[i], pads[i + count]});
    if (!PaddingOf(c).starts_with("SAME")) continue;
    const int64_t places = (s.length + s.stride - 1) / s.stride;
    s.PadBy(std::max<int64_t>(((places - 1) * s.stride) + s.span() - s.length, 0),
            PaddingOf(c) == "SAME_UPPER");
  }
  return sides;
}

// Of the last two axes. A single axis is the width.
Window WindowOf(const Sides& sides) {
  Window window;
  for (size_t i = 0; i < std::min<size_t>(sides.size(), 2); ++i) {
    const Side& s = sides[sides.size() - 1 - i];
    window.kernel[1 - i] = s.kernel;
    window.stride[1 - i] = s.stride;
    window.dilation[1 - i] = s.dilation;
    window.pad[1 - i] = s.before;
  }
  return window;
}

// The part of the padding that a Window cannot state, which `sides` then lose.
Ints TakeUnevenPads(Sides& sides) {
  Ints pads(2 * sides.size());
  for (size_t i = 0; i < sides.size(); ++i) {
    Side& s = sides[i];
    const int64_t even = i + 2 < sides.size() ? 0 : std::min(s.before, s.after);
    pads[i] = std::exchange(s.before, even) - even;
    pads[i + sides.size()] = std::exchange(s.after, even) - even;
    s.length += pads[i] + pads[i + sides.size()];
  }
  return pads;
}

// Applies an operation on images to each plane of [N, C, D, H, W].
template <class Operation>
Tensor ByPlane(const Tensor& x, const Operation& operation) {
  const Tensor y = operation(FlattenAxes(SwapAxes(x, 1, 2), 0, 1));
  return SwapAxes(Reshape(y, {x.shape(0), x.shape(2), y.shape(1), y.shape(2), y.shape(3)}), 1, 2);
}

size_t GroupsOf(const Call& c) {
  Require(c.Int("group", 1) > 0, "group must be above 0");
  return c.Int("group", 1);
}

Tensor ConvolvedImages(Call c, const ConvolutionSpec& spec, const Tensor& x) {
  const bool line = x.nDim() == 3;
  const auto as_images = [&](const Tensor& t) { return line ? Unsqueeze(t, 2) : t; };
  Tensor y;
  if (const FilterBank* filters = c.inputs[1].filters) {
    Epilogue epilogue = {.bias = c.Optional(2)};
    const Shape shape = ConvolutionShape(spec, as_images(x).shape(), filters->like().shape());
    if (c.addends.size() == 1 && c.addends[0].nDim() == x.nDim() &&
        as_images(c.addends[0]).shape() == shape)
      epilogue.residual = as_images(std::exchange(c.addends, {})[0].To(c.device));
    if (c.addends.empty()) {
      epilogue.low = std::exchange(c.low, -HUGE_VAL);
      epilogue.high = std::exchange(c.high, HUGE_VAL);
    }
    y = Convolve(spec, as_images(x), *filters, epilogue);
  } else {
    y = Convolve(spec, as_images(x), as_images(WeightOf(c, 1, 0)), c.Optional(2));
  }
  return Finished(c, line ? Squeeze(y, 2) : y);
}

Tensor WithBias(const Call& c, const Tensor& y) {
  return c.Has(2) ? y + Along(c[2], 1, y.nDim()) : y;
}

Tensor Convolved(const Call& c) {
  Sides sides = SidesOf(c, c[1].shape());
  const Tensor x = Padded(c[0], 2, TakeUnevenPads(sides));
  const ConvolutionSpec spec = {WindowOf(sides), GroupsOf(c)};
  if (sides.size() < 3) return ConvolvedImages(c, spec, x);
  const Side& depth = sides[0];
  c.Loop(depth.kernel);
  Tensor y;
  for (int64_t tap = 0; tap < depth.kernel; ++tap) {
    const Tensor part =
        ByPlane(Stepped(x, 2, tap * depth.dilation, depth.Places(), depth.stride),
                [&](const Tensor& images) {
                  return Convolve(spec, images, Index(c[1], {Range{}, Range{}, tap}));
                });
    y = y.empty() ? part : y + part;
  }
  return Finished(c, WithBias(c, y));
}

// The whole result is made, and then cut to what the pads leave.
Tensor ConvolvedBack(const Call& c) {
  Sides sides = SidesOf(c, c[1].shape());
  const size_t count = sides.size();
  const Ints extra = c.Attribute("output_padding", count, 0);
  const Ints stated = c.Attribute("output_shape", count, 0);
  Ints cuts(2 * count);
  for (size_t i = 0; i < count; ++i) {
    Side& s = sides[i];
    const int64_t whole = ((s.length - 1) * s.stride) + s.span() + extra[i];
    const bool same = PaddingOf(c).starts_with("SAME");
    if (stated[i] > 0 || same) {
      const int64_t total = whole - (stated[i] > 0 ? stated[i] : s.length * s.stride);
      s.PadBy(std::max<int64_t>(total, 0), PaddingOf(c) == "SAME_UPPER");
      s.after += std::min<int64_t>(total, 0);
    }
    cuts[i] = -std::exchange(s.before, 0);
    cuts[i + count] = extra[i] - s.after;
  }
  const ConvolutionSpec spec = {WindowOf(sides), GroupsOf(c)};
  Tensor y;
  if (count == 1) y = Squeeze(ConvolveTransposed(spec, Unsqueeze(c[0], 2), Unsqueeze(c[1], 2)), 2);
  if (count == 2) y = ConvolveTransposed(spec, c[0], c[1]);
  const Side& depth = sides[0];
  if (count == 3) c.Loop(depth.kernel);
  for (int64_t tap = 0; count == 3 && tap < depth.kernel; ++tap) {
    const Tensor part = ByPlane(c[0], [&](const Tensor& images) {
      return ConvolveTransposed(spec, images, Index(c[1], {Range{}, Range{}, tap}));
    });
    Shape shape = part.shape();
    shape[2] = ((depth.length - 1) * depth.stride) + depth.span();
    if (y.empty()) y = Tensor(shape, c.device, part.data_type());
    y = IndexAdd(y, 2, (Arange(depth.length, c.device) * depth.stride) + (tap * depth.dilation),
                 part);
  }
  return WithBias(c, Padded(y, 2, cuts));
}

// A window's maximum or sum is that of one axis after another. Padding counts as `filling`.
Tensor AlongAxis(const Call& c, const Tensor& x, size_t axis, const Side& s, MapOp op,
                 double filling) {
  const int64_t places = s.Places(c.Int("ceil_mode") != 0);
  Ints pads(2 * x.nDim());
  pads[axis] = s.before;
  pads[axis + x.nDim()] =
      std::max<int64_t>(((places - 1) * s.stride) + s.span() - s.length - s.before, 0);
  const Tensor padded = Padded(x, 0, pads, filling);
  c.Loop(s.kernel);
  Tensor y = Stepped(padded, axis, 0, places, s.stride);
  for (int64_t tap = 1; tap < s.kernel; ++tap)
    y = Map(op, y, Stepped(padded, axis, tap * s.dilation, places, s.stride));
  return y;
}

Tensor OverWindows(const Call& c, Tensor x, MapOp op, double filling) {
  for (size_t axis = 2; const Side& s : SidesOf(c)) x = AlongAxis(c, x, axis++, s, op, filling);
  return x;
}

// How many values each window averages.
Tensor CountsOf(const Call& c, DataType type) {
  Tensor counts = Full({}, 1, c.device, type);
  for (Side s : SidesOf(c)) {
    const int64_t places = s.Places(c.Int("ceil_mode") != 0);
    if (c.Int("count_include_pad") != 0)
      s.length += std::exchange(s.before, 0) + std::exchange(s.after, 0);
    const Tensor ones = Full({static_cast<size_t>(s.length)}, 1, c.device, type);
    counts = Unsqueeze(counts, -1) * SliceRows(AlongAxis(c, ones, 0, s, MapOp::kAdd, 0), 0, places);
  }
  return counts;
}

Tensor Pooled(const Call& c, bool maximum) {
  const Tensor x = IsFloating(c[0].data_type()) ? c[0] : c[0].AsType(kFloat32);
  const Sides sides = SidesOf(c);
  const auto has_kernel = [&](const Side& s) {
    return s.dilation == 1 && s.before == s.after && s.before < s.kernel &&
           (maximum || s.before == 0 || c.Int("count_include_pad") != 0);
  };
  Tensor y;
  if (sides.size() < 3 && std::ranges::all_of(sides, has_kernel)) {
    const PoolingSpec spec = {WindowOf(sides), maximum, c.Int("ceil_mode") != 0};
    y = sides.size() == 2 ? Pool(spec, x) : Squeeze(Pool(spec, Unsqueeze(x, 2)), 2);
  } else if (maximum) {
    y = OverWindows(c, x, MapOp::kMaximum, -HUGE_VAL);
  } else {
    y = OverWindows(c, x, MapOp::kAdd, 0) / CountsOf(c, x.data_type());
  }
  return y.AsType(c[0].data_type());
}

Tensor NormsOfWindows(const Call& c) {
  const auto p = static_cast<double>(c.Int("p", 2));
  return Pow(OverWindows(c, Pow(Abs(c[0]), p), MapOp::kAdd, 0), 1 / p);
}

// clang-format off
constexpr auto kWindowOps = std::to_array<Op>({
    {"Conv", SINGA_ONNX(Convolved(c)), "auto_pad dilations group kernel_shape pads strides", "xxX"},
    {"ConvTranspose", SINGA_ONNX(ConvolvedBack(c)), "auto_pad dilations group kernel_shape output_padding output_shape pads strides", "xxX"},
    {"MaxPool", SINGA_ONNX(Pooled(c, true)), "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
    {"AveragePool", SINGA_ONNX(Pooled(c, false)), "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"LpPool", SINGA_ONNX(NormsOfWindows(c)), "auto_pad ceil_mode dilations kernel_shape p pads strides"},
});
// clang-format on

}  // namespace

std::span<const Op> WindowOps() { return kWindowOps; }

}  // namespace singa::onnx
