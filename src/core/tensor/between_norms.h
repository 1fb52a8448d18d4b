// A convolution in training, joined with the batch norms on either side of it. The batch goes
// through in pieces that stay in a core's cache. So the normalised input and the gradient of the
// output never reach memory, and the norms' sums take no pass of their own.
#pragma once

#include <optional>

#include "core/tensor/norm_ops.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

/// The rest of NormalizeGradient's arguments, for a gradient that has yet to pass through it.
struct NormToUndo {
  Normalization norm;
  Tensor x;
  NormalizationSums sums;
  size_t count;
};

struct ConvolutionBetweenNorms {
  /// Whether working in pieces pays, for images of this shape.
  static bool Pays(const ConvolutionSpec& spec, const Shape& x, const Tensor& weight);

  /// y, and its ChannelMoments unless `moments` is null.
  Tensor Forward(const Tensor& bias, Moments* moments) const;

  struct Gradients {
    Tensor input, weight;
    /// With `before`, its NormalizeGradientSums for the gradient `input`.
    NormalizationSums sums;
  };
  /// From the gradient of y or, with `after`, of the norm after it. At least one is wanted.
  Gradients Backward(const Tensor& dy, const std::optional<NormToUndo>& after, bool of_input,
                     bool of_weight) const;

  ConvolutionSpec spec;
  /// It convolves x, or Normalize(*before, x). x is channels-last.
  std::optional<Normalization> before;
  Tensor x, weight;
};

}  // namespace singa
