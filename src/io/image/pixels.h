// How a decoded image's pixels become the values that a net is given.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "io/image/bitmap.h"
#include "io/image/resize.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// Red, green and blue.
using Colour = std::array<uint8_t, 3>;
/// "white", "black" or "#rrggbb".
Colour ParseColour(const std::string& word);

/// What an ImageConf means.
struct PixelFormat {
  /// Rejects words and numbers that ImageConf does not have.
  static PixelFormat Of(const ImageConf& conf);

  DataType data_type() const { return bits == 16 ? kFloat32 : kUChar; }

  std::optional<Colour> background = {};
  /// 0 where the user has not chosen, which reads as 8 does.
  uint32_t bits = 0;
  bool bgr = false;
};

/// An opaque picture in a PixelFormat's data type.
using Picture = std::variant<Bitmap, FineBitmap>;

/// Lays the image on the format's background, or drops its alpha. Colours stay red, green, blue.
Picture OpaquePicture(DecodedImage image, const PixelFormat& format);
/// FitBitmap, with the colours in the format's order.
Picture FitPicture(const Picture& picture, size_t channels, Extent size, ResizeMode mode,
                   const PixelFormat& format);

bool IsGrey(const Picture& picture);
Extent ExtentOf(const Picture& picture);
std::span<const std::byte> BytesOf(const Picture& picture);

}  // namespace singa
