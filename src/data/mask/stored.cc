#include "data/mask/stored.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "data/image/codecs.h"
#include "data/image/source.h"
#include "data/image/type.h"

namespace singa {
namespace {

Mask CodesOf(const DecodedImage& image, bool grey) {
  const std::vector<uint8_t>& planes = image.bitmap.pixels;
  const size_t area = image.bitmap.size.area();
  RequireImageMemory(image.bitmap.size, area * sizeof(int32_t));
  Mask codes = {1, image.bitmap.size, std::vector<int32_t>(area)};
  for (size_t i = 0; i < area; ++i) {
    if (!grey) {
      codes.pixels[i] = PackColour({planes[i], planes[area + i], planes[2 * area + i]});
    } else {
      codes.pixels[i] = image.low.empty() ? planes[i] : planes[i] * 256 + image.low[i];
    }
  }
  return codes;
}

/// An optimiser puts black and white into a palette in either order, so those go by their look.
void TakePalette(const std::vector<Colour>& palette, StoredMask* mask) {
  for (const Colour& colour : palette) mask->palette.push_back(PackColour(colour));
  const auto highest = static_cast<size_t>(std::ranges::max(mask->codes.pixels));
  Require(highest < palette.size(),
          "the PNG image is damaged: it uses colour {} of a palette of {}", highest + 1,
          palette.size());
  const std::set<int32_t> colours(mask->palette.begin(), mask->palette.end());
  const bool bits =
      colours.size() == palette.size() && std::ranges::includes(std::set{0, kWhite}, colours);
  mask->kind = bits ? StoredMask::kBits : StoredMask::kIndices;
  if (!bits) return;
  for (int32_t& code : mask->codes.pixels) code = mask->palette[code] == kWhite ? 1 : 0;
}

/// Clear pixels are black. An overlay's class may be translucent, so a pixel is clear below half of
/// its colour's highest opacity. Where only black is left, the shape is in the alpha alone.
void TakeAlpha(const std::vector<uint8_t>& alpha, StoredMask* mask) {
  constexpr uint8_t kFaintest = 16;
  if (std::ranges::min(alpha) >= kFaintest) return;
  std::vector<int32_t>& codes = mask->codes.pixels;
  std::unordered_map<int32_t, uint8_t> fullest;  // Of the colours that can be seen.
  for (size_t i = 0; i < codes.size(); ++i) {
    if (alpha[i] >= kFaintest) fullest[codes[i]] = std::max(fullest[codes[i]], alpha[i]);
  }
  const auto is_clear = [&](size_t i) {
    return alpha[i] < kFaintest || 2 * alpha[i] < fullest.at(codes[i]);
  };
  const bool has_black = fullest.contains(0);
  Require(!has_black || fullest.size() == 1,
          "the mask has both black and transparent pixels beside other colours, and these may be "
          "one class or two; save it without transparency");
  if (has_black) mask->kind = StoredMask::kBits;
  for (size_t i = 0; i < codes.size(); ++i) {
    const int32_t shown = has_black ? 1 : codes[i];
    codes[i] = is_clear(i) ? 0 : shown;
  }
}

}  // namespace

int32_t PackColour(Colour colour) { return (colour[0] * 256 + colour[1]) * 256 + colour[2]; }

std::string ColourName(int32_t colour) { return fmt::format("#{:06x}", colour); }

StoredMask StoredMask::Read(const std::string& path) {
  return At(path, [&] {
    const std::string bytes = ReadImageFile(path);
    const DecodedImage image = DecodeWithPalette(bytes);
    const bool grey = image.bitmap.IsGrey();
    StoredMask mask = {.kind = grey ? kLevels : kColours,
                       .codes = CodesOf(image, grey),
                       .lossy = ImageTypeOf(bytes) == "JPEG",
                       .orientation = image.orientation};
    if (!image.palette.empty()) TakePalette(image.palette, &mask);
    if (!image.alpha.empty()) TakeAlpha(image.alpha, &mask);
    return mask;
  });
}

int32_t StoredMask::ColourOf(int32_t code) const {
  if (kind == kColours) return code;
  if (kind == kIndices) return palette[code];
  return kind == kBits ? code * kWhite : (code > 255 ? code / 256 : code) * 0x010101;
}

int32_t StoredMask::BrightnessOf(int32_t code) const {
  if (kind == kLevels) return code;
  const int32_t colour = ColourOf(code);
  return std::max({colour / 65536, colour / 256 % 256, colour % 256});
}

std::vector<int32_t> StoredMask::Distinct() const {
  std::set<int32_t> found;
  for (int32_t last = -1; const int32_t code : codes.pixels) {
    if (code != last) found.insert(last = code);
  }
  return {found.begin(), found.end()};
}

}  // namespace singa
