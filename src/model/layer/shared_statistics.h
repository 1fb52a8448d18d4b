// Batch norm's sums over the whole batch, from those of each process's share of it.
#pragma once

#include "core/tensor/norm_ops.h"
#include "singa-like/core/group.h"

namespace singa {

Moments OverWholeBatch(const Share& share, const Moments& own);
NormalizationSums OverWholeBatch(const Share& share, const NormalizationSums& own);

}  // namespace singa
