#pragma once

#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// Makes the changes in one pass, unless `halted`, one float64 or empty, is set.
void ApplyStatisticUpdates(const std::vector<StatisticUpdate>& updates, const Tensor& halted = {});

}  // namespace singa
