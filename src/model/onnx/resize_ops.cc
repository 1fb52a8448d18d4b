// Resizing, one axis after another. Each new position is a weighted sum of a few old ones.
#include <algorithm>
#include <array>
#include <numeric>

#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

struct Stretch {
  size_t from, to;
  double scale;

  // Where a new position lies among the old ones.
  double Source(std::string_view rule, size_t position) const {
    const auto x = static_cast<double>(position);
    const auto old = static_cast<double>(from);
    const double exact = scale * old;
    if (rule == "asymmetric") return x / scale;
    if (rule == "align_corners") return exact == 1 ? 0 : x * (old - 1) / (exact - 1);
    if (rule == kPyTorchCorners) return to == 1 ? 0 : x * (old - 1) / static_cast<double>(to - 1);
    if (rule == "tf_half_pixel_for_nn") return (x + 0.5) / scale;
    if (rule == "pytorch_half_pixel" && to == 1) return 0;
    const double shift =
        rule == "half_pixel_symmetric" ? old / 2 * (1 - (static_cast<double>(to) / exact)) : 0;
    return shift + ((x + 0.5) / scale) - 0.5;
  }
};

std::string_view ModeOf(const Call& c) { return c.Choice("mode", {"nearest", "linear", "cubic"}); }

std::string_view RuleOf(const Call& c) {
  if (c.opset < 11) return "asymmetric";
  return c.Choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", kPyTorchCorners});
}

int64_t Within(double position, size_t length) {
  return static_cast<int64_t>(std::clamp(position, 0.0, static_cast<double>(length) - 1));
}

Tensor Nearest(const Call& c, const Tensor& x, size_t axis, const Stretch& s) {
  const std::string_view old = s.scale < 1 ? "ceil" : "floor";
  const std::string_view rounding =
      c.opset < 11
          ? old
          : c.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const std::string_view rule = RuleOf(c);
  Ints places(s.to);
  for (size_t i = 0; i < s.to; ++i) {
    constexpr double kSlack = 1e-9;  // For a quotient that is whole, but for its rounding.
    const double at = s.Source(rule, i);
    const double half = rounding.starts_with("round") ? 0.5 : 0;
    const bool down = rounding == "floor" || rounding == "round_prefer_ceil";
    places[i] =
        Within(down ? std::floor(at + half + kSlack) : std::ceil(at - half - kSlack), s.from);
  }
  return IndexSelect(x, static_cast<int64_t>(axis), c.Vector(places));
}

// Keys' cubic.
double Cubic(double d, double a) {
  if (d >= 2) return 0;
  return d <= 1 ? ((((a + 2) * d) - (a + 3)) * d * d) + 1 : a * (((((d - 5) * d) + 8) * d) - 4);
}

Tensor Interpolated(const Call& c, const Tensor& x, size_t axis, const Stretch& s) {
  const bool cubic = ModeOf(c) == "cubic";
  const double narrowing = c.Int("antialias") != 0 ? std::min(s.scale, 1.0) : 1;
  const double reach = std::ceil((cubic ? 2 : 1) / narrowing);
  const auto taps = static_cast<size_t>(2 * reach);
  c.Loop(taps + (taps * s.to / 64));
  const std::string_view rule = RuleOf(c);
  const double a = c.Real("cubic_coeff_a", -0.75);
  const bool only_inside = c.Int("exclude_outside") != 0;
  std::vector<Ints> places(taps, Ints(s.to));
  std::vector<std::vector<double>> weights(taps, std::vector<double>(s.to));
  for (size_t i = 0; i < s.to; ++i) {
    const double at = s.Source(rule, i);
    double sum = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      const double place = std::floor(at) - reach + 1 + static_cast<double>(tap);
      const double distance = std::abs(place - at) * narrowing;
      places[tap][i] = Within(place, s.from);
      if (only_inside && static_cast<double>(places[tap][i]) != place) continue;
      sum += weights[tap][i] = cubic ? Cubic(distance, a) : std::max(1 - distance, 0.0);
    }
    for (auto& of_tap : weights) of_tap[i] /= sum;
  }
  Tensor y;
  for (size_t tap = 0; tap < taps; ++tap) {
    const Tensor part = IndexSelect(x, static_cast<int64_t>(axis), c.Vector(places[tap])) *
                        Along(c.Vector(weights[tap]).AsType(x.data_type()), axis, x.nDim());
    y = y.empty() ? part : y + part;
  }
  return y;
}

// For each of the input's axes.
std::vector<Stretch> StretchesOf(const Call& c) {
  const Shape shape = c[0].shape();
  const Shape axes =
      (c.Find("axes") != nullptr ? Axes(c.Attribute("axes")) : Axes()).In(shape.size());
  const bool by_sizes = c.Has(3) && c.inputs[3].tensor.Size() > 0;
  std::vector<double> numbers;
  if (const AttributeProto* scales = c.Find("scales")) {
    numbers.assign(scales->floats().begin(), scales->floats().end());
  } else {
    const size_t scales_input = c.opset < 11 ? 1 : 2;
    numbers = c.Known(by_sizes ? 3 : scales_input).ToVector<double>();
  }
  Require(numbers.size() == axes.size() && !axes.empty(),
          "{} axes need as many scales or sizes, got {}", axes.size(), numbers.size());
  std::vector<double> scales = numbers;
  for (size_t i = 0; by_sizes && i < axes.size(); ++i)
    scales[i] /= static_cast<double>(shape[axes[i]]);
  const std::string_view policy =
      c.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (by_sizes && policy != "stretch")
    std::ranges::fill(scales,
                      policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));

  std::vector<Stretch> stretches;
  stretches.reserve(shape.size());
  for (const size_t size : shape) stretches.push_back({size, size, 1});
  for (size_t i = 0; i < axes.size(); ++i) {
    Stretch& s = stretches[axes[i]];
    const double exact = scales[i] * static_cast<double>(s.from);
    // Scales are float32, in which 10 times 0.7 is 7.
    const double size = std::floor(by_sizes ? exact + 0.5 : static_cast<float>(exact));
    Require(size >= 1 && size <= 0x1p24, "it cannot resize an axis of {} to {}", s.from, size);
    s = {s.from, static_cast<size_t>(size), scales[i]};
  }
  return stretches;
}

// It works in the order of memory, so that channels stay last and whole pixels are copied.
Tensor Resized(const Call& c) {
  const std::vector<Stretch> stretches = StretchesOf(c);
  const Tensor given = c[0];
  const bool nearest = ModeOf(c) == "nearest";
  Shape order(given.nDim());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t axis) { return given.stride()[axis]; });
  Tensor x =
      Transpose(nearest || IsFloating(given.data_type()) ? given : given.AsType(kFloat64), order);
  Shape back(order.size());
  for (size_t axis = order.size(); axis-- > 0;) {
    back[order[axis]] = axis;
    const Stretch& s = stretches[order[axis]];
    if (s.scale == 1) continue;
    c.Loop(s.to / 64);
    x = nearest ? Nearest(c, x, axis, s) : Interpolated(c, x, axis, s);
  }
  return Transpose(x, back).AsType(given.data_type());
}

constexpr auto kResizeOps = std::to_array<Op>({
    {"Resize", SINGA_ONNX(Resized(c)),
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     "xSSS"},
    {"Upsample", SINGA_ONNX(Resized(c)), "mode scales", "xS"},
});

}  // namespace

std::span<const Op> ResizeOps() { return kResizeOps; }

}  // namespace singa::onnx
