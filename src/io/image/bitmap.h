#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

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
struct Bitmap {
  /// Whether no pixel has a colour, however many channels there are.
  bool IsGrey() const;

  size_t channels = 0;
  Extent size;
  std::vector<uint8_t> pixels;
};

struct DecodedImage {
  Bitmap bitmap;
  /// The upright size in the file, which the bitmap's may be below.
  Extent full_size;
};

/// A JPEG, PNG or BMP file's picture. Alpha is dropped, and 16 bits lose their low byte. If
/// `needed` is given, a JPEG is shrunk by 2, 4 or 8 while both sides stay at least twice that.
DecodedImage DecodeImage(std::string_view bytes, Extent needed = {});

}  // namespace singa
