#pragma once

#include <functional>

#include "singa-like/core/tensor.h"

namespace singa {

/// Lets a layer's Backward work on the net's sums of gradients directly, which saves the memory of
/// a second copy. The functions take the number of one of the layer's parameters.
struct GradientSink {
  /// Whether the net has any use for the gradient.
  std::function<bool(size_t param)> wants;
  /// Takes away the sum that later layers and earlier parts of the batch have left, or gives an
  /// empty tensor. The layer adds it to the gradient that it returns.
  std::function<Tensor(size_t param)> take_sum;
  /// Receives a gradient ahead of the others. The layer returns an empty one in its place and must
  /// not read the parameter again, since the net may update it at once.
  std::function<void(size_t param, Tensor gradient)> give;
};

}  // namespace singa
