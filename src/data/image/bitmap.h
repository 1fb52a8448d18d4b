#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "io/image_settings.h"

namespace singa {

/// A size in pixels.
struct Extent {
  size_t area() const { return height * width; }
  bool operator==(const Extent&) const = default;

  size_t height = 0, width = 0;
};

inline constexpr size_t kMaxImageSide = 65535;
inline constexpr size_t kMaxImagePixels = size_t{1} << 28U;

inline bool WithinImageLimits(Extent size) {
  return size.height <= kMaxImageSide && size.width <= kMaxImageSide &&
         size.area() <= kMaxImagePixels;
}

/// An upright picture of 1 or 3 channels, stored [C, H, W].
template <class T>
struct BitmapOf {
  /// Whether no pixel has a colour, however many channels there are.
  bool IsGrey() const {
    // Each plane equals the one before it.
    return std::equal(pixels.begin() + static_cast<ptrdiff_t>(size.area()), pixels.end(),
                      pixels.begin());
  }

  size_t channels = 0;
  Extent size;
  std::vector<T> pixels;
};
using Bitmap = BitmapOf<uint8_t>;
/// Its values run from 0 to 255 too, with fractions.
using FineBitmap = BitmapOf<float>;

struct DecodedImage {
  /// The colours as they are stored, whatever their alpha. Of 16 bits, the high bytes.
  Bitmap bitmap;
  /// The upright size in the file, which the bitmap's may be below.
  Extent full_size;
  /// Of 16 bits, the low byte for each of the bitmap's. Else empty.
  std::vector<uint8_t> low = {};
  /// The same two for each pixel's opacity. Both are empty if all pixels are opaque.
  std::vector<uint8_t> alpha = {}, alpha_low = {};
  /// If there is one, the bitmap holds places in it.
  std::vector<Colour> palette = {};
  /// EXIF's, by which the picture has been turned.
  int orientation = 1;
};

/// A JPEG, PNG or BMP file's picture. If `needed` is given, a JPEG is shrunk by 2, 4 or 8 while
/// both sides stay at least twice that.
DecodedImage DecodeImage(std::string_view bytes, Extent needed = {});
/// The same at full size, but a PNG keeps its palette. One of a single bit gets black and white.
DecodedImage DecodeWithPalette(std::string_view bytes);

}  // namespace singa
