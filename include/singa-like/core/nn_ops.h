// The operations of layers. Images are [N, C, H, W] with any strides; results are channels-last.
// All of these can be differentiated, to any order.
#pragma once

#include <array>
#include <cstdint>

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
/// The transpose of a convolution, which enlarges images. The weight is [C, K / groups, kernel
/// height, kernel width], and `extra` adds rows and columns at the output's end.
Tensor ConvolveTransposed(const ConvolutionSpec& spec, const Tensor& x, const Tensor& weight,
                          const Tensor& bias = {}, std::array<size_t, 2> extra = {0, 0});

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

/// Softmax over axis 1, and its input's gradient from its output y.
Tensor SoftMax(const Tensor& x);
Tensor SoftMaxGradient(const Tensor& y, const Tensor& dy);
/// Softmax along any one axis, and its logarithm. A negative axis counts from the end.
Tensor SoftmaxAlong(const Tensor& x, int64_t axis);
Tensor LogSoftmax(const Tensor& x, int64_t axis);

/// x·Φ(x), with the normal distribution's Φ or its approximation by tanh.
Tensor Gelu(const Tensor& x, bool by_tanh = false);

// Normalisations. Each ends with y = x̂·scale + bias, and either of those may be empty.

struct BatchNormOptions {
  /// Whether to normalise by the batch's statistics, and to move the running ones towards them.
  bool training = true;
  double momentum = 0.1;  ///< The batch's share in the running statistics.
  double epsilon = 1e-5;
};
/// For each channel of [N, C, ...]. In training, the running statistics may be empty.
Tensor BatchNormalize(const Tensor& x, const Tensor& scale, const Tensor& bias, Tensor running_mean,
                      Tensor running_variance, const BatchNormOptions& options = {});
/// Over the last axes, which have the shape `over`, as `scale` and `bias` do.
Tensor LayerNormalize(const Tensor& x, const Shape& over, const Tensor& scale = {},
                      const Tensor& bias = {}, double epsilon = 1e-5);
/// The same by the root of the mean square, without centring.
Tensor RmsNormalize(const Tensor& x, const Shape& over, const Tensor& scale = {},
                    double epsilon = 1e-6);
/// Over each of `groups` runs of the channels of a sample of [N, C, ...].
Tensor GroupNormalize(const Tensor& x, size_t groups, const Tensor& scale = {},
                      const Tensor& bias = {}, double epsilon = 1e-5);

}  // namespace singa
