// Pictures for tests to write.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/image/bitmap.h"
#include "data/image/png.h"

namespace singa::test {

/// A picture whose values are value(channel, y, x).
template <class Value>
Bitmap Paint(size_t channels, Extent size, const Value& value) {
  Bitmap bitmap = {channels, size, {}};
  for (size_t i = 0; i < channels * size.area(); ++i) {
    bitmap.pixels.push_back(value(i / size.area(), i / size.width % size.height, i % size.width));
  }
  return bitmap;
}

/// Values with no order or symmetry, and others for each seed.
inline Bitmap Speckles(size_t channels, Extent size, uint32_t seed = 0) {
  return Paint(channels, size, [&](size_t /*c*/, size_t /*y*/, size_t /*x*/) {
    seed = seed * 1664525 + 1013904223;
    return seed >> 16;
  });
}

inline Tensor TensorOf(const Bitmap& bitmap) {
  return Tensor::From({bitmap.channels, bitmap.size.height, bitmap.size.width}, bitmap.pixels);
}

inline std::string PngOf(const Bitmap& bitmap) {
  return EncodePng(Transpose(TensorOf(bitmap), {1, 2, 0}));
}

}  // namespace singa::test
