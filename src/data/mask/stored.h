// A mask as its file has it, before anything says which class a pixel stands for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/mask/mask.h"

namespace singa {

/// A colour as 0xRRGGBB.
int32_t PackColour(Colour colour);
inline constexpr int32_t kWhite = 0xFFFFFF;
/// "#ff8000"
std::string ColourName(int32_t colour);

struct StoredMask {
  enum Kind {
    kLevels,   ///< Grey, of 8 or 16 bits, even if it is stored as RGB.
    kIndices,  ///< Places in a palette.
    kBits,     ///< 0 and 1, from a file that can only be black and white, or clear and opaque.
    kColours,
  };

  /// Errors name the path.
  static StoredMask Read(const std::string& path);

  /// How a pixel with this code looks.
  int32_t ColourOf(int32_t code) const;
  /// Its level, or that of its brightest channel.
  int32_t BrightnessOf(int32_t code) const;
  /// The codes that occur, in rising order.
  std::vector<int32_t> Distinct() const;

  Kind kind = kLevels;
  Mask codes;
  std::vector<int32_t> palette = {};
  /// Whether it is a JPEG, whose codes are only near what was drawn.
  bool lossy = false;
  /// EXIF's, by which the codes have been turned.
  int orientation = 1;
};

}  // namespace singa
