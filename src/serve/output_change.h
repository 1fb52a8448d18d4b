#pragma once

#include <optional>
#include <vector>

#include "singa-like/io/model.h"

namespace singa {

/// How one model's outputs differ from another's.
struct OutputChange {
  size_t samples = 0;
  /// ‖after − before‖₂/‖before‖₂ over all outputs.
  double relative_error = 0;
  /// For classes or next tokens: the share of predictions that stay the same.
  std::optional<double> agreement = {};
};

/// `inputs` are as Predict takes them, and hold at least one sample.
OutputChange CompareOutputs(const Model& before, const Model& after,
                            const std::vector<Tensor>& inputs);

/// Warns if a quantised model is too far from its original to stand in for it.
void WarnIfFar(const OutputChange& change);

}  // namespace singa
