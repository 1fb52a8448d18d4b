// EXIF's TIFF structure, alone and within an image. No damage to it makes the image unreadable.
#include <algorithm>

#include "data/image/codecs.h"
#include "fuzz/target.h"
#include "fuzz/targets/data_checks.h"
#include "io/elements.h"
#include "support/images.h"

namespace singa::fuzz {
namespace {

std::string WithExifChunk(std::string png, std::string_view exif) {
  const auto big_endian = [](uint64_t number) {
    std::string bytes = EncodeLittleEndian(number, 4);
    std::ranges::reverse(bytes);
    return bytes;
  };
  constexpr size_t kAfterHeader = 33;
  const std::string body = "eXIf" + std::string(exif);
  const uint32_t checksum = ExtendChecksum(0, body.data(), body.size());
  return png.insert(kAfterHeader, big_endian(exif.size()) + body + big_endian(checksum));
}

void CheckExif(std::string_view bytes) {
  const int orientation = ExifOrientation(bytes);
  Expect(orientation >= 1 && orientation <= 8, "one of the eight orientations");
  const Bitmap stored = test::Speckles(3, {2, 3});
  const Bitmap image = DecodeImage(WithExifChunk(test::PngOf(stored), bytes)).bitmap;
  Expect(std::ranges::is_permutation(image.pixels, stored.pixels), "turning keeps the pixels");
  Expect(image.size == stored.size || Transposes(orientation), "only some exchange the sides");
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(exif, bytes) { singa::fuzz::CheckExif(bytes); }
