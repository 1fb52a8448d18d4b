#include "data/image/resize.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include "data/host_memory.h"

namespace singa {
namespace {

/// Along one axis, output i is Σₖ weights[i·reach + k]·input[first[i] + k].
template <class Real>
struct AxisFilter {
  /// Takes `length` of an axis's `size` inputs, from `start` on, to `outputs`.
  AxisFilter(size_t size, size_t start, size_t length, size_t outputs) : first(outputs) {
    const double step = static_cast<double>(length) / static_cast<double>(outputs);
    const double radius = std::max(step, 1.0);
    const double slope = 1 / radius;
    reach = std::min(size, static_cast<size_t>(std::ceil(2 * radius)));
    weights.resize(outputs * reach);
    for (size_t i = 0; i < outputs; ++i) {
      // Input j is centred on j. The weights are a triangle, scaled to sum to 1 within the image.
      const double centre =
          static_cast<double>(start) + (static_cast<double>(i) + 0.5) * step - 0.5;
      first[i] = std::min(static_cast<size_t>(std::max(centre - radius + 1, 0.0)), size - reach);
      Real* weight = &weights[i * reach];
      double offset = static_cast<double>(first[i]) - centre;
      Real sum = 0;
      for (size_t k = 0; k < reach; ++k, ++offset) {
        sum += weight[k] = static_cast<Real>(std::max(1 - std::abs(offset) * slope, 0.0));
      }
      for (size_t k = 0; k < reach; ++k) weight[k] /= sum;
    }
  }

  /// The inputs that it reads.
  size_t begin() const { return first.front(); }
  size_t end() const { return first.back() + reach; }

  size_t reach = 0;
  std::vector<size_t> first;
  std::vector<Real> weights;
};

template <class T, class Real>
T Rounded(Real value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_unsigned_v<T>) {
    return static_cast<T>(static_cast<int>(value + Real{0.5}));  // NOLINT(*-incorrect-roundings)
  } else {
    return static_cast<T>(std::llround(value));
  }
}

/// Filters `columns` columns, whose rows start at the filter's begin(), and writes the transpose.
/// Done twice it resizes both axes, and each time the sums run along memory.
template <class In, class Real, class Out>
void FilterAndTranspose(const In* in, size_t stride, size_t columns, const AxisFilter<Real>& filter,
                        Real* sums, Out* out) {
  const size_t outputs = filter.first.size();
  for (size_t i = 0; i < outputs; ++i) {
    const In* row = in + (filter.first[i] - filter.begin()) * stride;
    const Real* weights = &filter.weights[i * filter.reach];
    const Real leading = weights[0];
#pragma omp simd
    for (size_t x = 0; x < columns; ++x) sums[x] = leading * static_cast<Real>(row[x]);
    for (size_t k = 1; k < filter.reach; ++k) {
      row += stride;
      const Real weight = weights[k];
      if (weight == 0) continue;
#pragma omp simd
      for (size_t x = 0; x < columns; ++x) sums[x] += weight * static_cast<Real>(row[x]);
    }
    for (size_t x = 0; x < columns; ++x) out[x * outputs + i] = Rounded<Out>(sums[x]);
  }
}

/// The largest size within `bounds` that has the proportions of `model`.
Extent Inscribed(Extent model, Extent bounds) {
  const auto scaled = [](size_t side, size_t to, size_t from) {
    return std::max<size_t>(1, (side * to + from / 2) / from);
  };
  if (model.width * bounds.height > bounds.width * model.height) {
    return {scaled(model.height, bounds.width, model.width), bounds.width};
  }
  return {bounds.height, scaled(model.width, bounds.height, model.height)};
}

ImagePart Centred(Extent inner, Extent outer) {
  return {(outer.height - inner.height) / 2, (outer.width - inner.width) / 2, inner};
}

/// 0.299·R + 0.587·G + 0.114·B, in units of 2⁻¹⁶ that sum to 1.
Bitmap Luma(const Bitmap& colour) {
  const size_t area = colour.size.area();
  Bitmap grey = {1, colour.size, std::vector<uint8_t>(area)};
  const uint8_t* in = colour.pixels.data();
  uint8_t* out = grey.pixels.data();
#pragma omp simd
  for (size_t i = 0; i < area; ++i) {
    out[i] = (19595 * in[i] + 38470 * in[area + i] + 7471 * in[2 * area + i] + 32768) >> 16;
  }
  return grey;
}

FineBitmap Luma(const FineBitmap& colour) {
  const size_t area = colour.size.area();
  FineBitmap grey = {1, colour.size, std::vector<float>(area)};
  const float* in = colour.pixels.data();
  for (size_t i = 0; i < area; ++i)
    grey.pixels[i] =
        static_cast<float>(0.299 * in[i] + 0.587 * in[area + i] + 0.114 * in[2 * area + i]);
  return grey;
}

}  // namespace

Placement::Placement(Extent image, Extent size, ResizeMode mode)
    : taken(Centred(mode == ResizeMode::kCrop ? Inscribed(size, image) : image, image)),
      filled(Centred(mode == ResizeMode::kPad ? Inscribed(image, size) : size, size)) {}

template <Element T>
void ResizePart(const T* image, size_t channels, Extent size, const ImagePart& part, T* out,
                Extent out_size) {
  if (part.size == out_size) {
    for (size_t c = 0; c < channels; ++c) {
      const T* row = image + c * size.area() + part.top * size.width + part.left;
      for (size_t y = 0; y < out_size.height; ++y, row += size.width) {
        out = std::copy_n(row, out_size.width, out);
      }
    }
    return;
  }
  using Real = std::conditional_t<std::is_same_v<T, uint8_t>, float, double>;
  const AxisFilter<Real> down(size.height, part.top, part.size.height, out_size.height);
  const AxisFilter<Real> across(size.width, part.left, part.size.width, out_size.width);
  const size_t columns = across.end() - across.begin();
  RequireHostMemory(static_cast<double>(columns * out_size.height * sizeof(Real)),
                    "resizing the image", "make it smaller, or allow more memory");
  std::vector<Real> turned(columns * out_size.height);
  std::vector<Real> sums(std::max(columns, out_size.height));
  for (size_t c = 0; c < channels; ++c) {
    const T* corner = image + c * size.area() + down.begin() * size.width + across.begin();
    FilterAndTranspose(corner, size.width, columns, down, sums.data(), turned.data());
    FilterAndTranspose(turned.data(), out_size.height, out_size.height, across, sums.data(),
                       out + c * out_size.area());
  }
}

template void ResizePart(const uint8_t*, size_t, Extent, const ImagePart&, uint8_t*, Extent);
template void ResizePart(const int32_t*, size_t, Extent, const ImagePart&, int32_t*, Extent);
template void ResizePart(const float*, size_t, Extent, const ImagePart&, float*, Extent);
template void ResizePart(const double*, size_t, Extent, const ImagePart&, double*, Extent);

template <class T>
BitmapOf<T> FitBitmap(const BitmapOf<T>& bitmap, size_t channels, Extent size, ResizeMode mode) {
  if (bitmap.channels > channels) return FitBitmap(Luma(bitmap), channels, size, mode);
  const auto [taken, filled] = Placement(bitmap.size, size, mode);
  std::vector<T> resized(bitmap.channels * filled.size.area());
  ResizePart(bitmap.pixels.data(), bitmap.channels, bitmap.size, taken, resized.data(),
             filled.size);

  BitmapOf<T> fitted = {channels, size, std::vector<T>(channels * size.area())};
  for (size_t c = 0; c < channels; ++c) {
    const T* plane = &resized[c % bitmap.channels * filled.size.area()];
    for (size_t y = 0; y < filled.size.height; ++y) {
      std::copy_n(plane + y * filled.size.width, filled.size.width,
                  &fitted.pixels[(c * size.height + filled.top + y) * size.width + filled.left]);
    }
  }
  return fitted;
}

template Bitmap FitBitmap(const Bitmap&, size_t, Extent, ResizeMode);
template FineBitmap FitBitmap(const FineBitmap&, size_t, Extent, ResizeMode);

}  // namespace singa
