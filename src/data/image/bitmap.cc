#include "data/image/bitmap.h"

#include <algorithm>
#include <utility>

#include "data/host_memory.h"
#include "data/image/codecs.h"
#include "data/image/type.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

StoredImage DecodeStored(std::string_view bytes, Extent needed) {
  Require(!bytes.empty(), "expected an image, but the file is empty");
  const std::string_view type = ImageTypeOf(bytes);
  if (type == "JPEG") return DecodeJpeg(bytes, needed);
  if (type == "PNG") return DecodePng(bytes);
  if (type == "BMP") return DecodeBmp(bytes);
  Require(!type.empty(), "expected a JPEG, PNG or BMP image, but the file does not start like one");
  Reject("{} images are not supported; {}", type, kImageRemedy);
}

/// Upright planes of `channels` values of each stored pixel, from its byte `first` on.
Bitmap Upright(const StoredImage& stored, size_t first, size_t channels) {
  const int orientation = stored.orientation;
  const size_t pixel = (stored.channels + (stored.has_alpha ? 1 : 0)) * stored.value_bytes;

  // Where the upright picture starts among the stored pixels, and the steps down and across it.
  Extent size = stored.size;
  auto across = static_cast<ptrdiff_t>(pixel);
  auto down = static_cast<ptrdiff_t>(size.width * pixel);
  const uint8_t* corner = stored.pixels.data() + first;
  if (orientation == 2 || orientation == 3 || orientation >= 7) {
    corner += (size.width - 1) * pixel;
    across = -across;
  }
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) {
    corner += (size.height - 1) * size.width * pixel;
    down = -down;
  }
  if (Transposes(orientation)) {
    std::swap(down, across);
    std::swap(size.height, size.width);
  }

  Bitmap bitmap = {channels, size, std::vector<uint8_t>(channels * size.area())};
  const auto width = static_cast<ptrdiff_t>(size.width);
  for (size_t y = 0; y < size.height; ++y) {
    for (size_t c = 0; c < channels; ++c) {
      const uint8_t* from = corner + (static_cast<ptrdiff_t>(y) * down) + (c * stored.value_bytes);
      uint8_t* to = &bitmap.pixels[(c * size.height + y) * size.width];
      for (ptrdiff_t x = 0; x < width; ++x) to[x] = from[x * across];
    }
  }
  return bitmap;
}

DecodedImage InPlanes(StoredImage stored) {
  Extent full = stored.full_size;
  if (Transposes(stored.orientation)) std::swap(full.height, full.width);
  const bool deep = stored.value_bytes == 2;
  if (stored.orientation == 1 && stored.channels == 1 && !stored.has_alpha && !deep)
    return {{1, stored.size, std::move(stored.pixels)}, full};

  DecodedImage image = {Upright(stored, 0, stored.channels), full};
  image.orientation = stored.orientation;
  if (deep) image.low = Upright(stored, 1, stored.channels).pixels;
  if (!stored.has_alpha) return image;
  const size_t after_colours = stored.channels * stored.value_bytes;
  Bitmap alpha = Upright(stored, after_colours, 1);
  if (std::ranges::min(alpha.pixels) == 255) return image;
  image.alpha = std::move(alpha.pixels);
  if (deep) image.alpha_low = Upright(stored, after_colours + 1, 1).pixels;
  return image;
}

}  // namespace

DecodedImage DecodeImage(std::string_view bytes, Extent needed) {
  return InPlanes(DecodeStored(bytes, needed));
}

DecodedImage DecodeWithPalette(std::string_view bytes) {
  if (ImageTypeOf(bytes) != "PNG") return DecodeImage(bytes);
  StoredImage stored = DecodePng(bytes, /*keep_palette=*/true);
  std::vector<Colour> palette = std::move(stored.palette);
  DecodedImage image = InPlanes(std::move(stored));
  image.palette = std::move(palette);
  return image;
}

void RequireImageSize(Extent size) {
  Require(size.height > 0 && size.width > 0, "the image is damaged: its header says {}x{} pixels",
          size.width, size.height);
  Require(WithinImageLimits(size),
          "the image's header says {}x{} pixels, but the limits are {} a side and {} in all; if it "
          "is not damaged, shrink it",
          size.width, size.height, kMaxImageSide, kMaxImagePixels);
}

void RequireImageMemory(Extent size, size_t bytes) {
  if (bytes < kNotableBytes / 2) return;
  // Twice: as it is stored, and upright.
  RequireHostMemory(2.0 * static_cast<double>(bytes),
                    fmt::format("an image of {}x{} pixels", size.width, size.height),
                    "make it smaller, or allow more memory");
}

void RequireImageBytes(Extent size, size_t least, size_t actual) {
  Require(actual >= least,
          "the image is cut short: {}x{} pixels need at least {} bytes, but the file has {}",
          size.width, size.height, least, actual);
}

}  // namespace singa
