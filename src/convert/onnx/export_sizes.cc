#include "convert/onnx/export_sizes.h"

#include <cmath>
#include <functional>

namespace singa::onnx {
namespace {

constexpr size_t kMostFactors = 4;
constexpr int64_t kLargestDivisor = 64, kLargestFactor = 8;

struct AxisProduct {
  std::vector<size_t> axes;
  Series size;
};

// Those of fewer axes come first.
std::vector<AxisProduct> ProductsOf(const std::vector<Series>& axes) {
  std::vector<AxisProduct> products;
  products.reserve(axes.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) products.push_back({{axis}, axes[axis]});
  for (size_t i = 0; i < products.size() && products[i].axes.size() < kMostFactors; ++i) {
    for (size_t axis = products[i].axes.back(); axis < axes.size(); ++axis) {
      AxisProduct longer = products[i];
      longer.axes.push_back(axis);
      bool fits = true;
      for (size_t k = 0; int64_t& size : longer.size)
        fits &= !__builtin_mul_overflow(size, axes[axis][k++], &size) && size < int64_t{1} << 40U;
      if (fits) products.push_back(std::move(longer));
    }
  }
  return products;
}

// wanted − factor·size
Series Rest(Series wanted, int64_t factor, const Series& size) {
  for (size_t k = 0; k < wanted.size(); ++k) wanted[k] -= factor * size[k];
  return wanted;
}

using Fit = std::optional<SizeFormula>;

Fit AsLine(const Series& wanted, const AxisProduct& x) {
  const auto [low, high] = std::ranges::minmax_element(x.size);
  if (*low == *high) return std::nullopt;
  const int64_t factor =
      (wanted[high - x.size.begin()] - wanted[low - x.size.begin()]) / (*high - *low);
  const Series rest = Rest(wanted, factor, x.size);
  return IsFixed(rest) ? Fit({{{factor, x.axes}}, rest[0]}) : std::nullopt;
}

// Where several offsets fit, only rounding down and rounding up are likely.
Fit AsQuotient(const Series& wanted, const AxisProduct& x, int64_t divisor) {
  for (int64_t factor = 1; factor <= kLargestFactor; ++factor) {
    const Series floors = Rest(Rest(Series(wanted.size()), -divisor, wanted), factor, x.size);
    const int64_t least = std::ranges::max(floors);
    const int64_t most = std::ranges::min(floors) + divisor - 1;
    for (const int64_t offset : {int64_t{0}, divisor - 1, least == most ? least : 0}) {
      if (least <= offset && offset <= most) return Fit({{{factor, x.axes}}, offset, divisor});
    }
  }
  return std::nullopt;
}

// What is left over, or what is missing to the next multiple.
Fit AsRemainder(const Series& wanted, const AxisProduct& x, int64_t divisor) {
  for (const int64_t sign : {1, -1}) {
    const int64_t offset = (wanted[0] - (sign * x.size[0])) % divisor;
    const auto gives = [&](int64_t value, int64_t size) {
      return value == ((((sign * size) + offset) % divisor) + divisor) % divisor;
    };
    if (std::ranges::equal(wanted, x.size, gives))
      return Fit({{{sign, x.axes}}, offset, divisor, true});
  }
  return std::nullopt;
}

// As a line in one axis, plus or minus another.
Fit AsSum(const Series& wanted, const AxisProduct& x, const AxisProduct& other) {
  for (const int64_t sign : {1, -1}) {
    Fit line = AsLine(Rest(wanted, sign, other.size), x);
    if (!line) continue;
    line->terms.push_back({sign, other.axes});
    return line;
  }
  return std::nullopt;
}

}  // namespace

std::optional<SizeFormula> FindSizeFormula(const Series& wanted, const std::vector<Series>& axes) {
  if (std::ranges::any_of(wanted,
                          [](int64_t n) { return std::abs(static_cast<double>(n)) > 0x1p40; }))
    return std::nullopt;
  const std::vector<AxisProduct> products = ProductsOf(axes);
  for (const bool with_offset : {false, true}) {
    for (const AxisProduct& x : products) {
      if (Fit line = AsLine(wanted, x); line && (with_offset || line->offset == 0)) return line;
    }
  }
  for (size_t i = 0; i < axes.size() * axes.size(); ++i) {
    if (Fit sum = AsSum(wanted, products[i / axes.size()], products[i % axes.size()])) return sum;
  }
  for (int64_t divisor = 2; divisor <= kLargestDivisor && std::ranges::min(wanted) >= 0;
       ++divisor) {
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (Fit quotient = AsQuotient(wanted, products[axis], divisor)) return quotient;
      if (Fit remainder = AsRemainder(wanted, products[axis], divisor)) return remainder;
    }
  }
  return std::nullopt;
}

std::optional<RealFormula> FindRealFormula(const std::vector<double>& wanted,
                                           const std::vector<Series>& axes) {
  for (const AxisProduct& x : ProductsOf(axes)) {
    const auto [low, high] = std::ranges::minmax_element(x.size);
    const double at_low = wanted[low - x.size.begin()];
    const double at_high = wanted[high - x.size.begin()];
    for (const double power : {1.0, -1.0, 0.5, -0.5}) {
      const double factor = (at_high - at_low) / (std::pow(*high, power) - std::pow(*low, power));
      const double offset = at_low - (factor * std::pow(*low, power));
      const auto gives = [&](double value, int64_t size) {
        return std::abs((factor * std::pow(size, power)) + offset - value) <=
               1e-6 * std::abs(at_high - at_low);
      };
      if (std::ranges::equal(wanted, x.size, gives))
        return RealFormula{x.size, factor, power, offset};
    }
  }
  return std::nullopt;
}

}  // namespace singa::onnx
