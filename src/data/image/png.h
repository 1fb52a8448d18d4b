#pragma once

#include <string>

#include "singa-like/core/tensor.h"

namespace singa {

/// A PNG file's bytes, for kUChar host pixels [H, W, 1 or 3] with any strides.
std::string EncodePng(const Tensor& pixels);

}  // namespace singa
