#pragma once

#include <cstddef>

#include "singa-like/model/net.h"

namespace singa {

/// How many samples a Model sends through the net at once, so that no layer's output is large.
size_t PartSize(const Net& net);

}  // namespace singa
