// The operations of layers. Images are [N, C, H, W] with any strides; results are channels-last.
#pragma once

#include <array>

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

/// Softmax over axis 1, and its input's gradient from its output y.
Tensor SoftMax(const Tensor& x);
Tensor SoftMaxGradient(const Tensor& y, const Tensor& dy);

}  // namespace singa
