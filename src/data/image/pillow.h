#pragma once

#include "data/image/bitmap.h"
#include "data/image/resize.h"
#include "io/image_settings.h"

namespace singa {

/// The size to which ResizeAsPillow scales an image, and the part of that which it keeps.
struct PillowCrop {
  PillowCrop(Extent image, Extent size, bool crop, const PixelFormat& format);

  Extent scaled;
  ImagePart kept;
};

/// The picture in this size, by the format's filter, with the very pixels that Pillow and
/// torchvision give. `crop` keeps its proportions and takes the centre; otherwise it is stretched.
template <class T>
BitmapOf<T> ResizeAsPillow(const BitmapOf<T>& bitmap, Extent size, bool crop,
                           const PixelFormat& format);

}  // namespace singa
