#pragma once

#include <vector>

#include "singa-like/io/model.h"

namespace singa {

/// `inputs` are as Predict takes them, and hold at least one sample.
OutputChange CompareOutputs(const Model& before, const Model& after,
                            const std::vector<Tensor>& inputs);

/// Warns if a quantised model is too far from its original to stand in for it.
void WarnIfFar(const OutputChange& change);

}  // namespace singa
