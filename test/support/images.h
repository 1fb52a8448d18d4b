// Pictures for tests to write.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "data/image/bitmap.h"
#include "data/image/png.h"
#include "io/file.h"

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

/// Writes images/ and masks/ with `count` files each. The images have a square that varies in place
/// and brightness; in the masks a dim one has the value `dim`, and a bright one `bright`.
inline void WriteSquares(const std::filesystem::path& folder, size_t count, uint8_t dim,
                         uint8_t bright) {
  for (size_t i = 0; i < count; ++i) {
    const auto write = [&](const char* kind, uint8_t ground, uint8_t square) {
      create_directories(folder / kind);
      const Bitmap bitmap = Paint(1, {16, 24}, [&](size_t /*c*/, size_t y, size_t x) {
        return y - i * 3 % 8 < 8 && x - i * 5 % 14 < 10 ? square : ground;
      });
      WriteFile(folder / kind / (std::to_string(i) + ".png"), PngOf(bitmap));
    };
    write("images", 20, i % 2 == 0 ? 130 : 240);
    write("masks", 0, i % 2 == 0 ? dim : bright);
  }
}

}  // namespace singa::test
