// Resizing, one axis after another. Each new position is a weighted sum of a few old ones.
#pragma once

#include <optional>
#include <vector>

#include "singa-like/core/grid_ops.h"

namespace singa {

/// An axis's new size. New position i lies at origin + i·step among the old ones.
struct Stretch {
  size_t size;
  double origin, step;
  /// Above 1, the filter reaches that much further, which keeps shrinking from aliasing.
  double widening = 1;
};

/// Is added before rounding down, for a position that is whole but for its rounding.
inline constexpr double kPositionSlack = 1e-9;

struct ResizeFilter {
  enum Kind {
    kFloor,  ///< The last old position that is not beyond the new one.
    kLinear,
    kCubic,  ///< Keys'.
  };

  Kind kind = kFloor;
  double cubic_a = -0.75;
  /// Whether what lies beyond the ends is left out. Otherwise the ends are repeated.
  bool only_inside = false;
};

/// An axis without a stretch stays. Only kFloor takes other types than float32 and float64.
Tensor ResizeAxes(const Tensor& x, const std::vector<std::optional<Stretch>>& stretches,
                  const ResizeFilter& filter);

/// The shape of Interpolate's result.
Shape InterpolatedShape(const Shape& x, const Interpolation& how);

}  // namespace singa
