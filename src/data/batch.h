#pragma once

#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

/// As the net takes it: preprocessed, and with its targets scaled.
struct Batch {
  std::vector<Tensor> inputs;
  Tensor target;
  /// Each sample's weight, or empty. Those of the whole set have the mean 1.
  Tensor weights = {};
};

}  // namespace singa
