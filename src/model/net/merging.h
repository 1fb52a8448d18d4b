#pragma once

#include "singa-like/model/net.h"

namespace singa {

/// Whether a layer has low-rank changes to its weights.
bool HasLora(const Net& net);

/// The net with those changes added to their weights, and with nothing frozen. It has the same
/// loss, and shares the memory of all other parameters.
Net MergeLora(const Net& net);

}  // namespace singa
