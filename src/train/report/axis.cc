#include "train/report/axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "train/report/grouped.h"

namespace singa::html {
namespace {

/// Larger values are drawn at the edge, so that differences stay finite.
constexpr double kLargestDrawn = 1e300;

/// 1, 2 or 5 times a power of ten, that cuts `length` into at most `parts`.
double RoundStep(double length, double parts) {
  const double least = length / parts * (1 - 1e-9);
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::string TickLabel(double value) {
  const double size = std::abs(value);
  const bool whole = size >= 1000 && size < 1e7 && size == std::round(size);
  const bool plain = size == 0 || (size >= 1e-4 && size < 1e7);
  std::string label = whole ? Grouped(size) : fmt::format("{:.7g}", size);
  if (!plain) {
    label = fmt::format("{:.6e}", size);
    const size_t exponent = label.find('e');
    label = fmt::format("{}e{}", label.substr(0, label.find_last_not_of("0.", exponent - 1) + 1),
                        std::stoi(label.substr(exponent + 1)));
  }
  return (value < 0 ? "−" : "") + label;
}

}  // namespace

void Extent::Add(double value) {
  if (!std::isfinite(value)) return;
  low = std::min(low, value);
  high = std::max(high, value);
}

Axis Axis::Linear(Extent extent) {
  if (extent.low > extent.high) extent = {0, 1};
  double low = std::clamp(extent.low, -kLargestDrawn, kLargestDrawn);
  double high = std::clamp(extent.high, -kLargestDrawn, kLargestDrawn);
  const double size = std::max(std::abs(low), std::abs(high));
  if (size < 1 / kLargestDrawn) {
    low = 0;
    high = 1;
  } else if (high - low < size * 1e-5) {  // The labels could not tell the ticks apart.
    low -= size / 10;
    high += size / 10;
  }
  const double step = RoundStep(high - low, 5);
  const auto first = std::llround(std::floor(low / step + 1e-6));
  const auto last = std::llround(std::ceil(high / step - 1e-6));
  Axis axis;
  axis.low_ = first * step;
  axis.high_ = last * step;
  for (auto i = first; i <= last; ++i) axis.ticks_.push_back({i * step, TickLabel(i * step)});
  return axis;
}

Axis Axis::Percentages(Extent shares) {
  if (shares.high - shares.low < 1e-4) {
    shares = {std::max(shares.low - 0.05, 0.0), std::min(shares.high + 0.05, 1.0)};
  }
  Axis axis = Linear(shares);
  for (Tick& tick : axis.ticks_) tick.label = TickLabel(100 * tick.value) + "%";
  return axis;
}

Axis Axis::Magnitudes(Extent extent) {
  if (extent.low < 1 / kLargestDrawn || extent.low > kLargestDrawn / 100 ||
      extent.high <= 100 * extent.low) {
    return Linear(extent);
  }
  Axis axis;
  axis.logarithmic_ = true;
  axis.low_ = std::floor(std::log10(extent.low));
  axis.high_ = std::ceil(std::log10(std::min(extent.high, kLargestDrawn)));
  const auto step = static_cast<int>(std::ceil((axis.high_ - axis.low_) / 6));
  for (auto exponent = static_cast<int>(axis.low_); exponent <= axis.high_; exponent += step) {
    const double value = std::pow(10.0, exponent);
    axis.ticks_.push_back({value, TickLabel(value)});
  }
  return axis;
}

Axis Axis::Counts(double highest) { return Linear({0, std::max(highest, 3.0)}); }

Axis Axis::Epochs(size_t count) {
  Axis axis;
  axis.low_ = count > 1 ? 1 : 0;
  axis.high_ = std::max<size_t>(count, 2);
  const auto step = static_cast<size_t>(std::max(RoundStep(count, count < 1000 ? 8 : 5), 1.0));
  if (step > 1) axis.ticks_.push_back({1, "1"});
  for (size_t epoch = step; epoch <= count; epoch += step) {
    axis.ticks_.push_back({static_cast<double>(epoch), Grouped(epoch)});
  }
  return axis;
}

double Axis::Place(double value) const {
  if (logarithmic_) value = std::log10(value);
  return std::clamp((value - low_) / (high_ - low_), 0.0, 1.0);
}

bool Axis::Exceeds(double value) const {
  const double beyond = (logarithmic_ ? std::log10(value) : value) - high_;
  return std::isfinite(value) && beyond > 1e-4 * (high_ - low_);
}

}  // namespace singa::html
