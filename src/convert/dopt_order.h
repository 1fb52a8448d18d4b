#pragma once

#include <cstddef>
#include <vector>

#include "singa-like/model/net.h"

namespace singa {

/// The indices of a net's layers in the order in which dopt saves them: depth first, each layer
/// after its inputs, and a residual block's main branch before its shortcut. A net that leaves the
/// order of two branches open is refused.
std::vector<size_t> DoptOrder(const Net& net);

}  // namespace singa
