#include "data/mask/mask.h"

#include <cmath>
#include <optional>
#include <vector>

#include "data/image/codecs.h"
#include "data/image/pillow.h"
#include "data/image/pixels.h"
#include "model/loss/pixel_labels.h"

namespace singa {
namespace {

/// A part of an axis, in pixels.
struct Stretch {
  static Stretch Of(size_t start, size_t length, double scale = 1) {
    return {static_cast<double>(start) * scale, static_cast<double>(length) * scale};
  }

  double start, length;
};

struct Region {
  static Region Of(const ImagePart& part, double tall = 1, double wide = 1) {
    return {Stretch::Of(part.top, part.size.height, tall),
            Stretch::Of(part.left, part.size.width, wide)};
  }

  Stretch down, across;
};

/// For each of `count` pixels, the one of `from` that it shows, if it lies within `to`.
std::vector<std::optional<size_t>> Origins(Stretch from, Stretch to, size_t count) {
  std::vector<std::optional<size_t>> origins(count);
  for (size_t i = 0; i < count; ++i) {
    const double centre = static_cast<double>(i) + 0.5 - to.start;
    if (centre >= 0 && centre < to.length)
      origins[i] = static_cast<size_t>(from.start + centre * from.length / to.length);
  }
  return origins;
}

/// A mask of this size, whose region `to` shows the region `from` of the given one.
Mask Carry(const Mask& mask, Region from, Region to, Extent size) {
  RequireImageMemory(size, size.area() * sizeof(int32_t));
  const auto rows = Origins(from.down, to.down, size.height);
  const auto columns = Origins(from.across, to.across, size.width);
  Mask carried = {1, size, std::vector(size.area(), kUnlabelled)};
  for (auto* out = carried.pixels.data(); const auto& y : rows) {
    for (const auto& x : columns) {
      if (y && x) *out = mask.pixels.at(*y * mask.size.width + *x);
      ++out;
    }
  }
  return carried;
}

/// The region of an image that FitPicture takes, and that of the result which it fills.
std::pair<Region, Region> RegionsOfFit(Extent image, Extent size, ResizeMode mode,
                                       const PixelFormat& format) {
  if (!FitsAsPillow(mode, format)) {
    const auto [taken, filled] = Placement(image, size, mode);
    return {Region::Of(taken), Region::Of(filled)};
  }
  const auto [scaled, kept] = PillowCrop(image, size, mode == ResizeMode::kCrop, format);
  return {Region::Of(kept, static_cast<double>(image.height) / static_cast<double>(scaled.height),
                     static_cast<double>(image.width) / static_cast<double>(scaled.width)),
          Region::Of({.size = size})};
}

}  // namespace

Mask ResizeMaskPart(const Mask& mask, const ImagePart& part, Extent size) {
  return Carry(mask, Region::Of(part), Region::Of({.size = size}), size);
}

Mask FitMask(const Mask& mask, Extent size, ResizeMode mode, const PixelFormat& format) {
  const auto [taken, filled] = RegionsOfFit(mask.size, size, mode, format);
  return Carry(mask, taken, filled, size);
}

Mask UnfitMask(const Mask& fitted, Extent image, ResizeMode mode, const PixelFormat& format) {
  const auto [taken, filled] = RegionsOfFit(image, fitted.size, mode, format);
  return Carry(fitted, filled, taken, image);
}

}  // namespace singa
