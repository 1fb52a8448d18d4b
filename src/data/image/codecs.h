// What DecodeImage and the decoder of each type share.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "data/image/bitmap.h"

namespace singa {

/// A picture as its file has it: [H, W, 1 or 3 and perhaps alpha], and yet to be turned upright.
struct StoredImage {
  size_t channels = 0;
  Extent size;
  /// `size` before any shrinking.
  Extent full_size;
  /// EXIF's, from 1 to 8.
  int orientation = 1;
  std::vector<uint8_t> pixels;
  /// Whether each pixel has an alpha after its `channels`.
  bool has_alpha = false;
  /// 1, or 2 with the high byte first.
  size_t value_bytes = 1;
  /// If there is one, each pixel is a place in it.
  std::vector<Colour> palette = {};
};

StoredImage DecodeJpeg(std::string_view bytes, Extent needed);
/// With `keep_palette`, pixels that have a palette or a single bit stay as they are.
StoredImage DecodePng(std::string_view bytes, bool keep_palette = false);
StoredImage DecodeBmp(std::string_view bytes);

/// Rejects a header's size if it is empty or above the limits. Products of what passes are safe.
void RequireImageSize(Extent size);
/// Rejects a picture whose pixels take so many `bytes` that there is no room to work on them.
void RequireImageMemory(Extent size, size_t bytes);
/// Rejects a file that is shorter than any picture of this size can be.
void RequireImageBytes(Extent size, size_t least, size_t actual);

/// The orientation in EXIF's TIFF structure; 1 where there is none that can be read.
int ExifOrientation(std::string_view tiff);
/// Whether an orientation exchanges rows and columns.
inline bool Transposes(int orientation) { return orientation >= 5; }

/// An unsigned number of up to 4 bytes, which must be there.
inline uint32_t NumberAt(std::string_view bytes, size_t at, size_t length,
                         bool big_endian = false) {
  uint32_t number = 0;
  for (size_t i = 0; i < length; ++i) {
    number = number << 8 | static_cast<uint8_t>(bytes[at + (big_endian ? i : length - 1 - i)]);
  }
  return number;
}

}  // namespace singa
