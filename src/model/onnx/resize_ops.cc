// Resizing. Each of ONNX's rules places the new positions at even steps among the old ones.
#include "core/tensor/resize_ops.h"

#include <algorithm>
#include <array>

#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

struct Scaling {
  size_t from, to;
  double scale;
};

std::string_view RuleOf(const Call& c) {
  if (c.opset < 11) return "asymmetric";
  return c.Choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", kPyTorchCorners});
}

Stretch StretchBy(std::string_view rule, const Scaling& s) {
  const auto old = static_cast<double>(s.from);
  const auto size = static_cast<double>(s.to);
  const double exact = s.scale * old;
  const double step = 1 / s.scale;
  if (rule == "asymmetric") return {s.to, 0, step};
  if (rule == "align_corners") return {s.to, 0, exact == 1 ? 0 : (old - 1) / (exact - 1)};
  if (rule == kPyTorchCorners) return {s.to, 0, (old - 1) / std::max(size - 1, 1.0)};
  if (rule == "tf_half_pixel_for_nn") return {s.to, step / 2, step};
  if (rule == "pytorch_half_pixel" && s.to == 1) return {1, 0, 0};
  const double shift = rule == "half_pixel_symmetric" ? old / 2 * (1 - (size / exact)) : 0;
  return {s.to, shift + ((step - 1) / 2), step};
}

// What to add to a position, so that rounding down is the call's way to round.
double RoundingOf(const Call& c, const Scaling& s) {
  constexpr double kJustBelow = -1e-8;
  if (c.opset < 11) return s.scale < 1 ? 1 + kJustBelow : 0;
  const std::string_view way =
      c.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (way.starts_with("round")) return way.ends_with("ceil") ? 0.5 : 0.5 + kJustBelow;
  return way == "ceil" ? 1 + kJustBelow : 0;
}

// For each of the input's axes.
std::vector<Scaling> ScalingsOf(const Call& c) {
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

  std::vector<Scaling> scalings;
  scalings.reserve(shape.size());
  for (const size_t size : shape) scalings.push_back({size, size, 1});
  for (size_t i = 0; i < axes.size(); ++i) {
    Scaling& s = scalings[axes[i]];
    const double exact = scales[i] * static_cast<double>(s.from);
    // Scales are float32, in which 10 times 0.7 is 7.
    const double size = std::floor(by_sizes ? exact + 0.5 : static_cast<float>(exact));
    Require(size >= 1 && size <= 0x1p24, "it cannot resize an axis of {} to {}", s.from, size);
    s = {s.from, static_cast<size_t>(size), scales[i]};
  }
  return scalings;
}

Tensor Resized(const Call& c) {
  const std::string_view mode = c.Choice("mode", {"nearest", "linear", "cubic"});
  const bool nearest = mode == "nearest";
  const ResizeFilter::Kind smooth = mode == "cubic" ? ResizeFilter::kCubic : ResizeFilter::kLinear;
  std::vector<std::optional<Stretch>> stretches;
  for (const Scaling& s : ScalingsOf(c)) {
    std::optional<Stretch>& stretch = stretches.emplace_back();
    if (s.scale == 1) continue;
    stretch = StretchBy(RuleOf(c), s);
    if (nearest) stretch->origin += RoundingOf(c, s);
    if (c.Int("antialias") != 0) stretch->widening = std::max(1 / s.scale, 1.0);
  }
  const Tensor& x = c[0];
  return ResizeAxes(nearest || IsFloating(x.data_type()) ? x : x.AsType(kFloat64), stretches,
                    {nearest ? ResizeFilter::kFloor : smooth, c.Real("cubic_coeff_a", -0.75),
                     c.Int("exclude_outside") != 0})
      .AsType(x.data_type());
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
