// Pillow filters the rows and then the columns. For 8 bits its weights are multiples of 2⁻²², and
// it rounds after each pass.
#include "data/image/pillow.h"

#include <cmath>
#include <type_traits>

#include "data/image/codecs.h"

namespace singa {
namespace {

/// The bicubic filter is Keys's with a = −½.
double FilterWeight(PillowFilter filter, double distance) {
  const double x = std::abs(distance);
  if (filter == PillowFilter::kBilinear) return std::max(1 - x, 0.0);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

/// Scales the rows to `length`, keeps `kept` of each after the `skipped`, and gives the transpose.
template <class T>
BitmapOf<T> ResampleRows(const BitmapOf<T>& in, size_t length, size_t skipped, size_t kept,
                         PillowFilter filter) {
  const auto width = static_cast<double>(in.size.width);
  const double step = width / static_cast<double>(length);
  const double stretch = std::max(step, 1.0);
  const double radius = (filter == PillowFilter::kBicubic ? 2 : 1) * stretch;
  const size_t rows = in.size.height;
  RequireImageMemory({kept, rows}, in.channels * kept * rows * sizeof(T));
  BitmapOf<T> out = {in.channels, {kept, rows}, std::vector<T>(in.channels * kept * rows)};
  std::vector<double> weights;
  for (size_t i = 0; i < kept; ++i) {
    const double centre = (static_cast<double>(skipped + i) + 0.5) * step;
    const auto first = static_cast<size_t>(std::max(centre - radius + 0.5, 0.0));
    weights.resize(static_cast<size_t>(std::min(centre + radius + 0.5, width)) - first);
    double total = 0;
    for (size_t k = 0; k < weights.size(); ++k)
      total += weights[k] =
          FilterWeight(filter, (static_cast<double>(first + k) + 0.5 - centre) / stretch);
    for (double& weight : weights) weight = std::round(weight / total * 0x1p22) * 0x1p-22;
    for (size_t row = 0; row < in.channels * rows; ++row) {
      const T* pixels = &in.pixels[row * in.size.width + first];
      double sum = std::is_integral_v<T> ? 0.5 : 0;
      for (size_t k = 0; k < weights.size(); ++k) sum += weights[k] * pixels[k];
      out.pixels[(row / rows * kept + i) * rows + row % rows] =
          static_cast<T>(std::clamp(sum, 0.0, 255.0));
    }
  }
  return out;
}

}  // namespace

PillowCrop::PillowCrop(Extent image, Extent size, bool crop, const PixelFormat& format)
    : scaled(size) {
  if (crop) {
    const auto [height, width] = image;
    scaled = {static_cast<size_t>(static_cast<double>(size.height) / format.crop_fraction),
              static_cast<size_t>(static_cast<double>(size.width) / format.crop_fraction)};
    if (width * scaled.height > scaled.width * height) {
      scaled.width = scaled.height * width / height;
    } else {
      scaled.height = scaled.width * height / width;
    }
  }
  const auto half = [](size_t excess) {  // Ties go to even.
    return static_cast<size_t>(std::nearbyint(static_cast<double>(excess) / 2));
  };
  kept = {half(scaled.height - size.height), half(scaled.width - size.width), size};
}

template <class T>
BitmapOf<T> ResizeAsPillow(const BitmapOf<T>& bitmap, Extent size, bool crop,
                           const PixelFormat& format) {
  const auto [scaled, kept] = PillowCrop(bitmap.size, size, crop, format);
  return ResampleRows(ResampleRows(bitmap, scaled.width, kept.left, size.width, format.filter),
                      scaled.height, kept.top, size.height, format.filter);
}

template Bitmap ResizeAsPillow(const Bitmap&, Extent, bool, const PixelFormat&);
template FineBitmap ResizeAsPillow(const FineBitmap&, Extent, bool, const PixelFormat&);

}  // namespace singa
