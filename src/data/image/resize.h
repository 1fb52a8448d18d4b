#pragma once

#include <cstddef>
#include <cstdint>

#include "data/image/bitmap.h"
#include "io/image_settings.h"
#include "singa-like/core/data_type.h"

namespace singa {

/// A rectangle of an image's pixels.
struct ImagePart {
  size_t top = 0, left = 0;
  Extent size;
};

/// The part of an image that FitBitmap takes, and the part of the result that it fills.
struct Placement {
  Placement(Extent image, Extent size, ResizeMode mode);

  ImagePart taken, filled;
};

/// Resizes a part of an image [channels, size] into `out` [channels, out_size]. The filter is
/// bilinear, and widens by the factor of shrinking so that every pixel counts, as Pillow's does.
template <Element T>
void ResizePart(const T* image, size_t channels, Extent size, const ImagePart& part, T* out,
                Extent out_size);

/// The picture in this size and with 1 or 3 channels. Grey is Rec. 601's luma.
template <class T>
BitmapOf<T> FitBitmap(const BitmapOf<T>& bitmap, size_t channels, Extent size, ResizeMode mode);

}  // namespace singa
