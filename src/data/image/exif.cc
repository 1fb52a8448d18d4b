#include "data/image/codecs.h"

namespace singa {

int ExifOrientation(std::string_view tiff) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr size_t kEntry = 12;  // A tag, a type, a count and a value, of 2, 2, 4 and 4 bytes.
  constexpr uint32_t kLongType = 4;
  const bool big_endian = tiff.starts_with("MM");
  if (tiff.size() < 8 || (!big_endian && !tiff.starts_with("II"))) return 1;
  const auto number = [&](size_t at, size_t length) {
    return NumberAt(tiff, at, length, big_endian);
  };
  size_t at = number(4, 4);
  if (at + 2 > tiff.size()) return 1;
  size_t entries = number(at, 2);
  for (at += 2; entries > 0 && at + kEntry <= tiff.size(); --entries, at += kEntry) {
    if (number(at, 2) != kOrientationTag) continue;
    const uint32_t value = number(at + 8, number(at + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace singa
