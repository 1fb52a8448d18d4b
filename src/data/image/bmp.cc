#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include "data/image/codecs.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

constexpr size_t kBmpFileHeader = 14;

/// The three ways to store pixels as they are. The others compress them.
enum BmpCoding : uint32_t { kBmpPlain = 0, kBmpFields = 3, kBmpFieldsWithAlpha = 6 };

struct BmpLayout {
  Extent size;
  bool top_down = false;
  size_t bits = 0;
  size_t pixels_at = 0;
  /// Up to 8 bits, a pixel is a place in this list of blue, green, red and perhaps a spare byte.
  std::string_view palette;
  size_t palette_entry = 0;
  /// Above 8 bits, these select red, green and blue, and perhaps alpha.
  std::vector<uint32_t> masks;
  /// Whether the header states the masks.
  bool has_fields = false;
};

BmpLayout ReadBmpLayout(std::string_view bytes) {
  const auto field = [&](size_t at, size_t length) {
    Require(at + length <= bytes.size(), "the BMP image is cut short within its header");
    return NumberAt(bytes, at, length);
  };
  BmpLayout layout;
  layout.pixels_at = field(10, 4);
  size_t header_end = kBmpFileHeader + field(kBmpFileHeader, 4);
  const bool os2 = header_end == kBmpFileHeader + 12;  // Short sizes, and nothing after the bits.
  const int64_t width = static_cast<int32_t>(field(18, os2 ? 2 : 4));
  const int64_t height = static_cast<int32_t>(os2 ? field(20, 2) : field(22, 4));
  Require(width >= 0, "the BMP image is damaged: its width is {}", width);
  layout.size = {static_cast<size_t>(std::abs(height)), static_cast<size_t>(width)};
  layout.top_down = height < 0;
  RequireImageSize(layout.size);

  const uint32_t coding = os2 ? kBmpPlain : field(30, 4);
  const bool has_fields = layout.has_fields = coding == kBmpFields || coding == kBmpFieldsWithAlpha;
  Require(coding == kBmpPlain || has_fields,
          "compressed BMP images are not supported; convert them to PNG");
  const size_t bits = layout.bits = field(os2 ? 24 : 28, 2);
  Require(bits == 24 || (bits <= 32 && std::has_single_bit(bits)),
          "the BMP image is damaged: expected 1, 2, 4, 8, 16, 24 or 32 bits a pixel, got {}", bits);

  if (has_fields) {
    Require(bits > 8, "the BMP image is damaged: it has bit fields in pixels of {} bits", bits);
    layout.masks = {field(54, 4), field(58, 4), field(62, 4)};
    const bool fourth =
        header_end >= 70 || (coding == kBmpFieldsWithAlpha && layout.pixels_at >= 70);
    if (fourth && field(66, 4) != 0) layout.masks.push_back(field(66, 4));
    header_end = std::max<size_t>(header_end, 66);
  } else if (bits == 16) {
    layout.masks = {0x7C00, 0x3E0, 0x1F};
  } else {
    layout.masks = {0xFF0000, 0xFF00, 0xFF};
    if (bits == 32) layout.masks.push_back(0xFF000000);
  }
  Require(std::ranges::count(layout.masks, 0) == 0,
          "the BMP image is damaged: a colour has no bits");
  Require(layout.pixels_at >= header_end,
          "the BMP image is damaged: its pixels start at byte {}, within its header",
          layout.pixels_at);
  Require(layout.pixels_at <= bytes.size(), "the BMP image is cut short before its pixels");

  layout.palette_entry = os2 ? 3 : 4;
  layout.palette = bytes.substr(header_end, layout.pixels_at - header_end);
  if (const size_t colours = os2 ? 0 : field(46, 4); colours > 0) {
    layout.palette = layout.palette.substr(0, colours * layout.palette_entry);
  }
  return layout;
}

void ReadIndexedBmpRow(const BmpLayout& layout, std::string_view row, uint8_t* out) {
  const size_t colours = layout.palette.size() / layout.palette_entry;
  for (size_t bit = 0; bit < layout.size.width * layout.bits; bit += layout.bits) {
    const size_t index =
        NumberAt(row, bit / 8, 1) >> (8 - layout.bits - bit % 8) & ((1U << layout.bits) - 1);
    Require(index < colours, "the BMP image is damaged: it uses colour {} of a palette of {}",
            index + 1, colours);
    const char* colour = &layout.palette[index * layout.palette_entry];
    out = std::reverse_copy(colour, colour + 3, out);
  }
}

void ReadDirectBmpRow(const BmpLayout& layout, std::string_view row, uint8_t* out) {
  const size_t length = layout.bits / 8;
  for (size_t x = 0; x < layout.size.width; ++x) {
    const uint32_t pixel = NumberAt(row, x * length, length);
    for (const uint32_t mask : layout.masks) {
      const int shift = std::countr_zero(mask);
      const uint64_t value = (pixel & mask) >> shift;
      const uint32_t most = mask >> shift;
      *out++ = most == 255 ? value : value * 255 / most;
    }
  }
}

/// Many programs leave the spare bits 0, or fill them with any one value. Those are no alpha.
void IgnoreUnusedBmpAlpha(const BmpLayout& layout, std::vector<uint8_t>& pixels) {
  const uint8_t unused = layout.has_fields ? 0 : pixels[3];
  for (size_t i = 3; i < pixels.size(); i += 4) {
    if (pixels[i] != unused) return;
  }
  for (size_t i = 3; i < pixels.size(); i += 4) pixels[i] = 255;
}

}  // namespace

StoredImage DecodeBmp(std::string_view bytes) {
  const BmpLayout layout = ReadBmpLayout(bytes);
  const auto [height, width] = layout.size;
  // Rows are padded to 4 bytes, though some programs leave the last one short.
  const size_t used = (width * layout.bits + 7) / 8;
  const size_t stride = (used + 3) / 4 * 4;
  RequireImageBytes(layout.size, layout.pixels_at + (height - 1) * stride + used, bytes.size());
  const size_t values = layout.masks.size();
  RequireImageMemory(layout.size, height * width * values);

  StoredImage image = {
      3, layout.size, layout.size, 1, std::vector<uint8_t>(height * width * values), values == 4};
  const auto read = layout.bits <= 8 ? ReadIndexedBmpRow : ReadDirectBmpRow;
  for (size_t y = 0; y < height; ++y) {
    const size_t stored = layout.top_down ? y : height - 1 - y;
    read(layout, bytes.substr(layout.pixels_at + stored * stride, used),
         &image.pixels[y * width * values]);
  }
  if (image.has_alpha) IgnoreUnusedBmpAlpha(layout, image.pixels);
  return image;
}

}  // namespace singa
