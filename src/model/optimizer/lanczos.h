#pragma once

#include "model/optimizer/power_iteration.h"

namespace singa {

/// The largest singular value of a map, approached from below until five more steps raise it by
/// less than a millionth. It needs about the square root of the steps that power iteration does.
/// Vectors have the device and type of `like`, and each step waits for that device.
double LargestSingularValue(const LinearMap& map, const Tensor& like);

}  // namespace singa
