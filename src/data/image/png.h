#pragma once

#include <string>

#include "data/image/bitmap.h"
#include "singa-like/core/tensor.h"

namespace singa {

/// A PNG file's bytes, for kUChar host pixels [H, W, 1 or 3] with any strides.
std::string EncodePng(const Tensor& pixels);
/// The same for 16-bit grey levels.
std::string EncodePng(const BitmapOf<uint16_t>& levels);

}  // namespace singa
