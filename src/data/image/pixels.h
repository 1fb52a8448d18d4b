// How a decoded image's pixels become the values that a net is given.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "data/image/bitmap.h"
#include "data/image/resize.h"
#include "io/image_settings.h"

namespace singa {

/// An opaque picture in a PixelFormat's data type.
using Picture = std::variant<Bitmap, FineBitmap>;

/// Lays the image on the format's background, or drops its alpha. Colours stay red, green, blue.
Picture OpaquePicture(DecodedImage image, const PixelFormat& format);
/// FitBitmap, with the colours in the format's order.
Picture FitPicture(const Picture& picture, size_t channels, Extent size, ResizeMode mode,
                   const PixelFormat& format);

inline bool FitsAsPillow(ResizeMode mode, const PixelFormat& format) {
  return format.filter != PillowFilter::kNone && mode != ResizeMode::kPad;
}

/// What DecodeImage is to keep for a sample of this size. Pillow starts from all pixels.
inline Extent NeededFor(Extent size, const PixelFormat& format) {
  return format.filter == PillowFilter::kNone ? size : Extent();
}

bool IsGrey(const Picture& picture);
Extent ExtentOf(const Picture& picture);
std::span<const std::byte> BytesOf(const Picture& picture);

}  // namespace singa
