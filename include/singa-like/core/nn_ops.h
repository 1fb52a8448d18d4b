// The operations of layers. Images are [N, C, H, W] with any strides; results are channels-last.
// All of these can be differentiated, to any order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "singa-like/core/random.h"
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
/// x·clip(x/6 + ½, 0, 1), and its second factor.
Tensor Hardswish(const Tensor& x);
Tensor Hardsigmoid(const Tensor& x);
/// x above 0, else alpha·(exp(x) − 1).
Tensor Elu(const Tensor& x, double alpha = 1);
/// 1.0507·Elu(x, 1.6733), which keeps a mean of 0 and a variance of 1.
Tensor Selu(const Tensor& x);
/// x·tanh(log(1 + exp(x)))
Tensor Mish(const Tensor& x);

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

// Sequences of tokens.

/// The rows of `table` [vocabulary, width] for ids of any shape. An id that has no row is an
/// IndexError.
Tensor Embed(const Tensor& ids, const Tensor& table);

struct AttentionOptions {
  /// Whether a query sees only the keys up to its own position. The last query is at the last key.
  bool causal = false;
  /// Masks [N, tokens] of any type, or empty. 0 marks padding and 1 a token. Where several texts
  /// are packed into one row, their tokens are marked 1, 2, 3 and so on. No query sees padding, and
  /// with both masks a query that belongs to a text sees only the keys of that text.
  Tensor query_mask = {}, key_mask = {};
  /// The factor of the scores. Default: 1/√(head size).
  std::optional<double> scale = {};
  /// The probability that a weight is zeroed, and what decides which ones are.
  double dropout = 0;
  RandomKey key = {};
};
/// Scaled dot-product attention, softmax(scale·q·kᵀ)·v. Operands and result are [N, tokens, heads,
/// head size]. k and v may have fewer heads than q; each then serves a run of q's heads. A query
/// that sees no key gives zeros. On the CPU its memory is linear in the number of tokens.
Tensor Attend(const Tensor& q, const Tensor& k, const Tensor& v,
              const AttentionOptions& options = {});

/// Rotary positions for x [N, tokens, heads, size], whose first token is at the position `first`.
/// At position p, values i and i + size/2 are turned by the angle p·base^(−2i/size).
Tensor RotatePositions(const Tensor& x, size_t first = 0, double base = 10000);

}  // namespace singa
