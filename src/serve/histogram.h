#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

/// Counts values of any magnitude in bins that are under 1% wide: one for each bfloat16.
class Histogram {
 public:
  /// Rejects values that are not finite.
  void Add(const Tensor& values);

  /// The range, 0 included, whose 255 steps give the values the least squared error. It leaves
  /// rare outliers out.
  std::pair<double, double> BestRange() const;

 private:
  std::vector<uint64_t> counts_ = std::vector<uint64_t>(UINT16_MAX + 1);
};

}  // namespace singa
