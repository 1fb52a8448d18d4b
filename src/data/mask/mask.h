// A mask goes wherever its image does. Each pixel takes the class that lies under its centre.
#pragma once

#include <cstdint>

#include "data/image/resize.h"

namespace singa {

/// One channel with each pixel's class, or kUnlabelled.
using Mask = BitmapOf<int32_t>;

/// What ResizePart does to an image.
Mask ResizeMaskPart(const Mask& mask, const ImagePart& part, Extent size);

/// What FitPicture does to an image. Padding is kUnlabelled.
Mask FitMask(const Mask& mask, Extent size, ResizeMode mode, const PixelFormat& format);
/// The way back, to the size of the `image`. What a crop has cut off is kUnlabelled.
Mask UnfitMask(const Mask& fitted, Extent image, ResizeMode mode, const PixelFormat& format);

}  // namespace singa
