#include "data/image/pixels.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "data/image/codecs.h"
#include "data/image/pillow.h"

namespace singa {
namespace {

/// Value i, from 0 to 255. The greatest of 16 bits is 257 times that of 8.
template <class T>
float LevelAt(const std::vector<uint8_t>& high, const std::vector<uint8_t>& low, size_t i) {
  if (std::is_integral_v<T> || low.empty()) return high[i];
  return static_cast<float>(high[i] * 256 + low[i]) / 257;
}

template <class T>
BitmapOf<T> Blend(const DecodedImage& image, const std::optional<Colour>& background) {
  const Bitmap& stored = image.bitmap;
  const size_t area = stored.size.area();
  const Colour ground = background.value_or(Colour{});
  const size_t channels = ground[0] == ground[1] && ground[1] == ground[2] ? stored.channels : 3;
  RequireImageMemory(stored.size, channels * area * sizeof(T));
  BitmapOf<T> flat = {channels, stored.size, std::vector<T>(channels * area)};
  for (size_t c = 0; c < channels; ++c) {
    const size_t plane = c % stored.channels * area;
    for (size_t i = 0; i < area; ++i) {
      const float opacity = background ? LevelAt<T>(image.alpha, image.alpha_low, i) / 255 : 1;
      const float value =
          LevelAt<T>(stored.pixels, image.low, plane + i) * opacity + ground[c] * (1 - opacity);
      flat.pixels[c * area + i] = static_cast<T>(std::is_integral_v<T> ? value + 0.5F : value);
    }
  }
  return flat;
}

}  // namespace

Picture OpaquePicture(DecodedImage image, const PixelFormat& format) {
  const std::optional<Colour> background = image.alpha.empty() ? std::nullopt : format.background;
  if (format.data_type() == kFloat32) return Blend<float>(image, background);
  if (background) return Blend<uint8_t>(image, background);
  return std::move(image.bitmap);
}

Picture FitPicture(const Picture& picture, size_t channels, Extent size, ResizeMode mode,
                   const PixelFormat& format) {
  return std::visit(
      [&](const auto& bitmap) -> Picture {
        auto fitted =
            !FitsAsPillow(mode, format)
                ? FitBitmap(bitmap, channels, size, mode)
                : FitBitmap(ResizeAsPillow(bitmap, size, mode == ResizeMode::kCrop, format),
                            channels, size, mode);
        if (format.bgr && channels == 3) {
          auto* red = fitted.pixels.data();
          std::swap_ranges(red, red + size.area(), red + 2 * size.area());
        }
        return fitted;
      },
      picture);
}

bool IsGrey(const Picture& picture) {
  return std::visit([](const auto& bitmap) { return bitmap.IsGrey(); }, picture);
}

Extent ExtentOf(const Picture& picture) {
  return std::visit([](const auto& bitmap) { return bitmap.size; }, picture);
}

std::span<const std::byte> BytesOf(const Picture& picture) {
  return std::visit([](const auto& bitmap) { return std::as_bytes(std::span(bitmap.pixels)); },
                    picture);
}

}  // namespace singa
