#pragma once

#include <vector>

#include "data/dataset.h"

namespace singa {

/// A set that has one array for each of the net's inputs, whose axes may vary.
Dataset DatasetOfInputs(const std::vector<Tensor>& inputs, const Tensor& targets, const Net& net,
                        const std::string& name, const std::string& targets_name);

}  // namespace singa
