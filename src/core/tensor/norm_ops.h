// Batch normalisation is two operations each way: sums over the batch, then a pass that applies
// them. x is [N, C] or [N, C, ...], and every vector is [C].
#pragma once

#include <cmath>

#include "singa-like/core/tensor.h"

namespace singa {

struct Moments {
  Tensor mean;
  Tensor variance;  ///< Biased.
};
Moments ChannelMoments(const Tensor& x);

/// A clip to [low, high], a ReLU, or by default nothing. NaN passes.
struct Limits {
  static constexpr Limits Relu() { return {.low = 0, .passes_at_low = false}; }
  bool operator==(const Limits&) const = default;

  double low = -HUGE_VAL, high = HUGE_VAL;
  /// Whether the gradient passes at exactly `low`, as it does at `high`.
  bool passes_at_low = true;
};

/// y = scale·x̂ + bias + residual, held within `limits`, with x̂ = (x − mean)/√(variance + epsilon).
struct Normalization {
  Moments moments;
  Tensor scale;
  Tensor bias;
  double epsilon = 1e-5;
  Limits limits = {};
};
Tensor Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual = {});

/// With g the gradient before the limits: Σg·x̂ and Σg, which are the scale's and the bias's
/// gradients.
struct NormalizationSums {
  Tensor scale;
  Tensor bias;
};
/// Without a residual the limits' mask follows from x. With one, pass the output `y`: then *dy is
/// rebound to g, which is the residual's gradient, and NormalizeGradient needs no limits. They
/// cannot be a clip's then, for y does not tell a value at a bound from one beyond it.
NormalizationSums NormalizeGradientSums(const Normalization& norm, const Tensor& x, Tensor* dy,
                                        const Tensor& y = {});
/// dx, where the moments were those of `count` values a channel. 0 means that they were constants.
Tensor NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                         const NormalizationSums& sums, size_t count);

}  // namespace singa
