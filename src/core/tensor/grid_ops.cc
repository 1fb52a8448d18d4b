#include "core/tensor/grid_ops.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/tensor/convolution_ops.h"
#include "core/tensor/dispatch.h"

namespace singa {
namespace {

using Amounts = std::vector<std::array<int64_t, 2>>;

// Views with the channels as the last axis, and back.
Tensor ChannelsToEnd(const Tensor& x) {
  std::vector<size_t> order = Axes().In(x.nDim());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Transpose(x, order);
}
Tensor ChannelsFromEnd(const Tensor& x) {
  std::vector<size_t> order = Axes().In(x.nDim());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return Transpose(x, order);
}

// Adds to both ends of each axis after the channels, or cuts them. The channels stay last in
// memory.
Tensor PadGrid(const Tensor& x, const Amounts& amounts, double value = 0) {
  std::vector<int64_t> from_last = {0, 0};
  for (size_t i = amounts.size(); i-- > 0;)
    from_last.insert(from_last.end(), amounts[i].begin(), amounts[i].end());
  if (std::ranges::all_of(from_last, [](int64_t amount) { return amount == 0; })) return x;
  return ChannelsFromEnd(Pad(ChannelsToEnd(x), from_last, PadMode::kConstant, value));
}

std::array<int64_t, 2> Ends(size_t before, size_t after) {
  return {static_cast<int64_t>(before), static_cast<int64_t>(after)};
}

// The padding of axis i that the kernels for images add by themselves.
size_t EvenPadding(const GridWindow& window, size_t i) {
  return i + 2 < window.size() ? 0 : std::min(window[i].before, window[i].after);
}

// What the window's tap meets at each of its positions along an axis that is padded already.
Tensor AtTap(const Tensor& x, size_t axis, const WindowAxis& w, size_t tap) {
  const size_t count = ((x.shape(axis) - w.span()) / w.stride) + 1;
  return Stepped(x, axis, static_cast<int64_t>(tap * w.dilation), static_cast<int64_t>(count),
                 static_cast<int64_t>(w.stride));
}

void RequireWindow(const GridWindow& window, const Shape& x) {
  Require(x.size() >= 3 && x.size() <= 5 && x.size() == window.size() + 2,
          "a window with {} axes needs a batch with {}, from [N, C, L] to [N, C, D, H, W], got {}",
          window.size(), window.size() + 2, x);
  for (size_t i = 0; const WindowAxis& w : window) {
    Require(std::min({w.kernel, w.stride, w.dilation}) > 0,
            "the kernel {}, stride {} and dilation {} must be above 0", w.kernel, w.stride,
            w.dilation);
    const size_t length = x[2 + i++];
    Require(length > 0 && x[1] > 0, "the batch {} has no values", x);
    Require(std::max({length, w.kernel, w.stride, w.dilation, w.before, w.after}) <= INT32_MAX,
            "an axis of {} or a setting of its window is above 2³¹ − 1", x);
  }
}

void RequireKernel(const GridWindow& window, const Shape& weight) {
  Shape kernel(window.size());
  std::ranges::transform(window, kernel.begin(), &WindowAxis::kernel);
  Require(weight.size() == kernel.size() + 2 &&
              std::equal(kernel.begin(), kernel.end(), weight.begin() + 2),
          "expected a weight with two axes and then the kernel {}, got {}", kernel, weight);
}

// The transpose of what GridConvolution::Images does to a volume, from [N, taps·K, D, H, W].
Tensor SpreadInDepth(const Tensor& x, const WindowAxis& w, size_t groups) {
  const Shape& s = x.shape();
  const size_t channels = s[1] / w.kernel;
  const Tensor by_tap =
      Reshape(ChannelsToEnd(x), {s[0], s[2], s[3] * s[4], groups, w.kernel, channels / groups});
  Shape shape = {s[0], s[2] * w.kernel, s[3], s[4], channels};
  const Tensor planes = Reshape(Permute(by_tap, {0, 1, 4, 2, 3, 5}), shape);
  if (w.kernel == w.stride && w.span() == w.kernel) return ChannelsFromEnd(planes);
  shape[1] = ((s[2] - 1) * w.stride) + w.span();
  const Tensor places = (Unsqueeze(Arange(s[2], x.device()), 1) * w.stride) +
                        (Arange(w.kernel, x.device()) * w.dilation);
  return ChannelsFromEnd(IndexAdd(Repeated(0, shape, x), 1, FlattenAxes(places), planes));
}

// The kernels have no dilation. x is padded already.
Tensor PoolByTaps(const GridWindow& window, Tensor x, bool maximum) {
  for (size_t axis = 2; const WindowAxis& w : window) {
    Tensor y = AtTap(x, axis, w, 0);
    for (size_t tap = 1; tap < w.kernel; ++tap)
      y = Map(maximum ? MapOp::kMaximum : MapOp::kAdd, y, AtTap(x, axis, w, tap));
    x = maximum ? y : y / w.kernel;
    ++axis;
  }
  return x;
}

// A volume's maximum or average is that of each plane, and then that along the depth.
Tensor PoolEvenly(const GridWindow& window, const Tensor& x, bool maximum, bool ceil) {
  if (std::ranges::any_of(window, [](const WindowAxis& w) { return w.dilation > 1; }))
    return PoolByTaps(window, x, maximum);
  Tensor y = FromPlanes(Pool({PlanarWindow(window), maximum, ceil}, ToPlanes(x)), x.shape());
  if (window.size() < 3) return y;
  Shape shape = y.shape();
  y = Pool({PlanarWindow({window[0], {}}), maximum, ceil}, FlattenAxes(y, 3));
  shape[2] = y.shape(2);
  return Reshape(y, shape);
}

// One sample of one channel that is like x.
Tensor OnesFor(const Tensor& x) {
  Shape shape = x.shape();
  shape[0] = shape[1] = 1;
  return Repeated(1, shape, x);
}

// For windows that the kernels cannot pad. An average divides by that of ones in the places that
// count.
Tensor PoolPadded(const GridWindow& window, const Tensor& x, PoolKind kind, const Shape& shape) {
  GridWindow bare;
  Amounts padding;
  Amounts overhang;
  Amounts both;
  double area = 1;
  for (size_t axis = 2; const WindowAxis& w : window) {
    const size_t padded = w.before + x.shape(axis) + w.after;
    const size_t over = std::max(((shape[axis++] - 1) * w.stride) + w.span(), padded) - padded;
    bare.push_back({w.kernel, w.stride, 0, 0, w.dilation});
    padding.push_back(Ends(w.before, w.after));
    overhang.push_back(Ends(0, over));
    both.push_back(Ends(w.before, w.after + over));
    area *= static_cast<double>(w.kernel);
  }
  if (kind == PoolKind::kMaximum) return PoolEvenly(bare, PadGrid(x, both, -HUGE_VAL), true, false);
  const Tensor y = PoolEvenly(bare, PadGrid(x, both), false, false);
  if (kind == PoolKind::kSum) return y * area;
  const Tensor counted = PadGrid(OnesFor(x), padding, kind == PoolKind::kAverage ? 1 : 0);
  return y / PoolEvenly(bare, PadGrid(counted, overhang), false, false);
}

// As a trace holds it.
std::vector<int64_t> NotedGrid(const GridWindow& window) {
  std::vector<int64_t> ints;
  for (const auto setting : {&WindowAxis::kernel, &WindowAxis::stride, &WindowAxis::dilation,
                             &WindowAxis::before, &WindowAxis::after}) {
    for (const WindowAxis& w : window) ints.push_back(static_cast<int64_t>(w.*setting));
  }
  return ints;
}

}  // namespace

size_t WindowAxis::Positions(size_t length, bool ceil) const {
  const size_t room = before + length + after + (ceil ? stride - 1 : 0);
  Require(span() <= room, "a kernel of {} with dilation {} does not fit an axis of {} padded to {}",
          kernel, dilation, length, before + length + after);
  const size_t moves = (room - span()) / stride;
  return ceil && moves * stride >= before + length ? moves : moves + 1;
}

Window PlanarWindow(const GridWindow& window) {
  Window planar;
  for (size_t i = window.size(), axis = 2; i-- > 0 && axis-- > 0;) {
    planar.kernel[axis] = window[i].kernel;
    planar.stride[axis] = window[i].stride;
    planar.pad[axis] = EvenPadding(window, i);
    planar.dilation[axis] = window[i].dilation;
  }
  return planar;
}

bool IsPlanar(const GridWindow& window) {
  return window.size() == 2 &&
         std::ranges::all_of(window, [](const WindowAxis& w) { return w.before == w.after; });
}

Shape WindowedShape(const GridWindow& window, const Shape& x, bool ceil) {
  RequireWindow(window, x);
  Shape shape = x;
  for (size_t i = 0; i < window.size(); ++i) shape[2 + i] = window[i].Positions(x[2 + i], ceil);
  return shape;
}

Shape TransposedShape(const GridWindow& window, const Shape& x, size_t channels,
                      const Shape& extra) {
  RequireWindow(window, x);
  Require(extra.size() == window.size() && std::ranges::max(extra) <= INT32_MAX,
          "the output padding needs {} values below 2³¹, got {}", window.size(), extra);
  Shape shape = {x[0], channels};
  for (size_t i = 0; const WindowAxis& w : window) {
    const size_t whole = ((x[2 + i] - 1) * w.stride) + w.span() + extra[i];
    Require(whole > w.before + w.after, "a padding of {} and {} leaves nothing of {} outputs",
            w.before, w.after, whole);
    shape.push_back(whole - w.before - w.after);
    ++i;
  }
  return shape;
}

Tensor ToPlanes(const Tensor& x) {
  if (x.nDim() == 3) return Unsqueeze(x, 2);
  return x.nDim() == 5 ? ChannelsFromEnd(FlattenAxes(ChannelsToEnd(x), 0, 1)) : x;
}

Tensor FromPlanes(const Tensor& planes, const Shape& shape) {
  if (shape.size() < 5) return shape.size() == 3 ? Squeeze(planes, 2) : planes;
  const Shape& s = planes.shape();
  return ChannelsFromEnd(Reshape(ChannelsToEnd(planes), {shape[0], shape[2], s[2], s[3], s[1]}));
}

Tensor Stepped(const Tensor& x, size_t axis, int64_t begin, int64_t count, int64_t step) {
  std::vector<IndexKey> keys(axis, Range{});
  keys.emplace_back(Range{begin, begin + ((count - 1) * step) + 1, step});
  return Index(x, keys);
}

Shape GridConvolution::OutputShape(const Shape& x, const Shape& weight) const {
  Shape shape = WindowedShape(window, x);
  RequireKernel(window, weight);
  RequireChannelGroups(groups, x, weight);
  shape[1] = weight[0];
  return shape;
}

Tensor GridConvolution::Images(const Tensor& x) const {
  if (IsPlanar(window)) return x;
  Amounts uneven;
  for (const WindowAxis& w : window) {
    const size_t even = EvenPadding(window, uneven.size());
    uneven.push_back(Ends(w.before - even, w.after - even));
  }
  const Tensor padded = PadGrid(x, uneven);
  if (window.size() < 3) return ToPlanes(padded);
  const Shape& s = padded.shape();
  const Tensor grouped =
      Reshape(ChannelsToEnd(ChannelsLast(padded)), {s[0], s[2], s[3], s[4], groups, s[1] / groups});
  std::vector<Tensor> taps(window[0].kernel);
  for (size_t tap = 0; tap < taps.size(); ++tap) taps[tap] = AtTap(grouped, 1, window[0], tap);
  const Tensor joined = taps.size() == 1 ? taps[0] : Concatenate(taps, -1);
  return ChannelsFromEnd(FlattenAxes(FlattenAxes(joined, 4), 0, 1));
}

Tensor GridConvolution::Filters(const Tensor& weight) {
  return weight.nDim() == 5 ? FlattenAxes(SwapAxes(weight, 1, 2), 1, 2) : ToPlanes(weight);
}

Tensor GridConvolution::Apply(const Tensor& x, const FilterBank& filters, Epilogue epilogue,
                              const Tensor& gate) const {
  if (IsPlanar(window)) return ConvolveGated(spec(), x, gate, filters, epilogue);
  const Tensor input = gate.empty() ? x : x * gate;
  const Shape shape = WindowedShape(window, input.shape());
  epilogue.residual = ToPlanes(epilogue.residual);
  return FromPlanes(Convolve(spec(), Images(input), filters, epilogue), shape);
}

Tensor ConvolveGrid(const GridWindow& window, const Tensor& x, const Tensor& weight,
                    const Tensor& bias, size_t groups) {
  if (IsTracing()) {
    return Noted({"Conv", {x, weight, bias}, {IntsOf(NotedGrid(window), groups)}},
                 [&] { return ConvolveGrid(window, x, weight, bias, groups); });
  }
  const GridConvolution grid = {window, groups};
  const Shape shape = grid.OutputShape(x.shape(), weight.shape());
  return FromPlanes(Convolve(grid.spec(), grid.Images(x), GridConvolution::Filters(weight), bias),
                    shape);
}

// What the kernel for images cannot leave out or add is done to its result.
Tensor ConvolveGridTransposed(const GridWindow& window, const Tensor& x, const Tensor& weight,
                              const Tensor& bias, size_t groups, const Shape& extra) {
  RequireKernel(window, weight.shape());
  const Shape added = extra.empty() ? Shape(window.size()) : extra;
  if (IsTracing()) {
    return Noted({"ConvTranspose", {x, weight, bias}, {IntsOf(NotedGrid(window), groups, added)}},
                 [&] { return ConvolveGridTransposed(window, x, weight, bias, groups, extra); });
  }
  const Shape shape = TransposedShape(window, x.shape(), Product({weight.shape(1), groups}), added);
  RequireShape("transposed convolution", {"the bias", bias, kOptional}, {shape[1]});
  GridWindow inner = window;
  std::array<size_t, 2> inner_extra = {};
  Amounts rest(window.size());
  for (size_t i = 0; WindowAxis & w : inner) {
    if (i + 2 >= window.size() && w.before == w.after && added[i] < w.stride) {
      inner_extra[i + 2 - window.size()] = added[i];
    } else {
      rest[i] = Ends(-std::exchange(w.before, 0), added[i] - std::exchange(w.after, 0));
    }
    ++i;
  }
  Tensor y = FromPlanes(ConvolveTransposed({PlanarWindow(inner), groups}, ToPlanes(x),
                                           GridConvolution::Filters(weight), {}, inner_extra),
                        x.shape());
  if (window.size() == 3) y = SpreadInDepth(y, window[0], groups);
  y = PadGrid(y, rest);
  return bias.empty() ? y : y + ForChannels(bias, y);
}

Tensor PoolGrid(const GridWindow& window, const Tensor& x, PoolKind kind, bool ceil) {
  const auto is_usual = [](const WindowAxis& w) {
    return w.dilation == 1 && std::max(w.before, w.after) < w.kernel;
  };
  if (IsTracing() && kind != PoolKind::kSum && std::ranges::all_of(window, is_usual)) {
    const auto ints =
        IntsOf(NotedGrid(window), kind == PoolKind::kMaximum, ceil, kind == PoolKind::kAverage);
    return Noted({"Pool", {x}, {ints}}, [&] { return PoolGrid(window, x, kind, ceil); });
  }
  const Shape shape = WindowedShape(window, x.shape(), ceil);
  bool even = kind != PoolKind::kSum;
  bool padded = false;
  for (size_t axis = 2; const WindowAxis& w : window) {
    even = even && w.dilation == 1 && w.before == w.after && w.before < w.kernel &&
           w.kernel <= x.shape(axis) + (2 * w.before);
    padded = padded || w.before > 0;
    ++axis;
  }
  if (!even) return PoolPadded(window, x, kind, shape);
  Tensor y = PoolEvenly(window, x, kind == PoolKind::kMaximum, ceil);
  if (kind != PoolKind::kAverageWithoutPadding || !padded) return y;
  return y / PoolEvenly(window, OnesFor(x), false, ceil);
}

}  // namespace singa
