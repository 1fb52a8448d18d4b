#include "serve/histogram.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/device/conversion.h"
#include "core/tensor/layout.h"

namespace singa {

void Histogram::Add(const Tensor& values) {
  const Tensor bins = (IsDense(values) ? values : values.Clone()).AsType(kBfloat16).ToHost();
  constexpr uint16_t kExponent = 0x7F80;
  for (const Bfloat16 bin : std::span(static_cast<const Bfloat16*>(bins.address()), bins.Size())) {
    if ((bin.bits & kExponent) == kExponent)
      Reject("a calibration sample gives it an input that is NaN or infinite");
    ++counts_[bin.bits];
  }
}

std::pair<double, double> Histogram::BestRange() const {
  std::vector<std::pair<double, double>> bins;  // 0 is left out, since it is always exact.
  double least = 0;
  double greatest = 0;
  for (size_t bits = 0; bits < counts_.size(); ++bits) {
    const double value = Widened(Bfloat16{static_cast<uint16_t>(bits)});
    if (counts_[bits] == 0 || value == 0) continue;
    bins.emplace_back(value, counts_[bits]);
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  // Within the range a value is off by a twelfth of the squared step on average, or by itself.
  // Rounding errors cancel in a sum, but clipped neighbours all err to one side.
  constexpr double kClippingCost = 64;
  const auto error_of = [&](double low, double high) {
    const double rounding = std::pow((high - low) / 255, 2) / 12;
    double error = 0;
    for (const auto& [value, count] : bins) {
      const double cut = value - std::clamp(value, low, high);
      error += count * (cut != 0 ? kClippingCost * cut * cut : std::min(rounding, value * value));
    }
    return error;
  };
  std::pair best(least, greatest);
  double best_error = error_of(least, greatest);
  for (int below = 0; below < (least < 0 ? 32 : 1); ++below) {
    for (int above = 0; above < 32; ++above) {
      const double low = least * (32 - below) / 32;
      const double high = greatest * (32 - above) / 32;
      if (const double error = error_of(low, high); error < best_error) {
        best = {low, high};
        best_error = error;
      }
    }
  }
  return best;
}

}  // namespace singa
