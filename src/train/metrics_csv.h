#pragma once

#include <span>
#include <string>

#include "singa-like/train/train.h"

namespace singa {

/// One row an epoch. The `test` metrics, if any, stand in the row of the kept epoch. It holds no
/// times, so equal runs give equal files.
std::string MetricsCsv(std::span<const EpochResult> epochs, const Metrics* test,
                       uint32_t kept_epoch);

}  // namespace singa
