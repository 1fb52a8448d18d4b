// The operations of layers. Images are [N, C, H, W] with any strides; results are channels-last.
#pragma once

#include <array>
#include <cmath>

#include "singa-like/core/tensor.h"

namespace singa {

/// A sliding window. Each pair is {height, width}.
struct Window {
  std::array<size_t, 2> kernel = {1, 1};
  std::array<size_t, 2> stride = {1, 1};
  std::array<size_t, 2> pad = {0, 0};
  std::array<size_t, 2> dilation = {1, 1};

  auto operator<=>(const Window&) const = default;
};

struct ConvolutionSpec {
  Window window;
  size_t groups = 1;
};

/// The output's shape for an input's and the weight's [K, C / groups, kernel height, kernel width].
Shape ConvolutionShape(const ConvolutionSpec& spec, const Shape& x, const Shape& weight);
/// Cross-correlation. `bias` is [K] or empty.
Tensor Convolve(const ConvolutionSpec& spec, const Tensor& x, const Tensor& weight,
                const Tensor& bias = {});
Tensor ConvolveInputGradient(const ConvolutionSpec& spec, const Tensor& dy, const Tensor& weight,
                             const Shape& x_shape);
Tensor ConvolveWeightGradient(const ConvolutionSpec& spec, const Tensor& x, const Tensor& dy);

/// The maximum passes NaN, and its gradient goes to the first of equal values. The average counts
/// padding, but not what hangs over it. The window has no dilation.
struct PoolingSpec {
  Window window;
  bool maximum = true;
  /// Rounds the output's size up; no window starts beyond the input.
  bool ceil = false;
};

Shape PoolingShape(const PoolingSpec& spec, const Shape& x);
/// For a maximum, `choice` receives what PoolGradient needs: each value's place in its window.
Tensor Pool(const PoolingSpec& spec, const Tensor& x, Tensor* choice = nullptr);
Tensor PoolGradient(const PoolingSpec& spec, const Tensor& dy, const Tensor& choice,
                    const Shape& x_shape);

// Batch normalisation is two operations each way: sums over the batch, then a pass that applies
// them. x is [N, C] or [N, C, ...], and every vector is [C].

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

/// Softmax over axis 1, and its input's gradient from its output y.
Tensor SoftMax(const Tensor& x);
Tensor SoftMaxGradient(const Tensor& y, const Tensor& dy);

}  // namespace singa
