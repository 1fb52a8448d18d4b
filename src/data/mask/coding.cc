#include "data/mask/coding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "data/image/png.h"
#include "model/loss/pixel_labels.h"

namespace singa {

std::string Describe(const MaskConf& conf) {
  if (conf.has_threshold())
    return fmt::format("masks whose pixels have class 1 from a brightness of {}", conf.threshold());
  if (!conf.colour().empty())
    return fmt::format("masks whose classes have the colours {}", fmt::join(conf.colour(), ", "));
  if (!conf.value().empty())
    return fmt::format("masks whose classes have the values {}", fmt::join(conf.value(), ", "));
  return "masks whose values are the classes";
}

MaskConf Overlay(MaskConf model, const MaskConf& given) {
  const bool recoded = CodedClasses(given) > 0;
  if (recoded) {
    model.clear_value();
    model.clear_colour();
    model.clear_threshold();
  }
  if ((recoded && given.colour().empty()) || !given.ignore_colour().empty())
    model.clear_ignore_colour();
  if (!given.palette().empty()) model.clear_palette();
  model.MergeFrom(given);
  return model;
}

MaskCoding::MaskCoding(const MaskConf& conf, std::optional<int> ignored)
    : conf_(conf), ignored_(ignored), codes_(conf.value().begin(), conf.value().end()) {
  RequireMaskConf(conf);
  for (const std::string& colour : conf.colour()) codes_.push_back(PackColour(ParseColour(colour)));
  for (int32_t label = 0; const int32_t code : codes_) classes_[code] = label++;
  for (const std::string& colour : conf.ignore_colour())
    classes_[PackColour(ParseColour(colour))] = kUnlabelled;
  for (const std::string& colour : conf.palette())
    palette_.push_back(colour.empty() ? -1 : PackColour(ParseColour(colour)));
  // White is the same in 16 bits.
  if (codes_ == std::vector{0, 255} && conf.colour().empty()) classes_[UINT16_MAX] = 1;
}

int32_t MaskCoding::IndexOf(const StoredMask& mask, int32_t code) const {
  if (mask.kind == StoredMask::kLevels || palette_.empty()) return code;
  const int32_t colour = mask.ColourOf(code);
  const int32_t expected = std::cmp_less(code, palette_.size()) ? palette_[code] : -1;
  if (mask.kind == StoredMask::kIndices && colour == expected) return code;
  const auto found = std::ranges::find(palette_, colour);
  if (found != palette_.end()) return static_cast<int32_t>(found - palette_.begin());
  Require(
      mask.kind == StoredMask::kBits || (mask.kind == StoredMask::kIndices && expected < 0),
      "the colour {} is not in the training masks' palette; save the mask with that palette, or "
      "list the classes' colours in data.masks.colour",
      ColourName(colour));
  return code;
}

int32_t MaskCoding::ClassOf(const StoredMask& mask, int32_t code) const {
  if (!conf_.colour().empty()) {
    const auto found = classes_.find(mask.ColourOf(code));
    Require(found != classes_.end(),
            "the colour {} is no class's; list the classes' colours in data.masks.colour, and "
            "those to skip in ignore_colour",
            ColourName(mask.ColourOf(code)));
    return found->second;
  }
  if (mask.kind == StoredMask::kBits && CodedClasses(conf_) >= 2) return code;
  if (conf_.has_threshold())
    return std::cmp_less(mask.BrightnessOf(code), conf_.threshold()) ? 0 : 1;
  Require(mask.kind != StoredMask::kColours || !palette_.empty(),
          "the mask has colours, but classes are read from grey levels or palette indices; save it "
          "so, or list the classes' colours in data.masks.colour");
  code = IndexOf(mask, code);
  if (const auto found = classes_.find(code); found != classes_.end()) return found->second;
  if (codes_.empty()) return code == ignored_ ? kUnlabelled : code;
  Require(code == ignored_,
          "the value {} is no class's, which have {}; list them all in data.masks.value, or train "
          "with it as the loss's ignore_label",
          code, Shape(codes_.begin(), codes_.end()));
  return kUnlabelled;
}

Mask MaskCoding::Read(const std::string& path, StoredMask stored) const {
  Require(!stored.lossy || conf_.has_threshold(),
          "{}: a JPEG changes the values at every edge, so they are no classes; use the PNG "
          "originals, or for two classes set data.masks.threshold to 128",
          path);
  const size_t width = stored.codes.size.width;
  std::unordered_map<int32_t, int32_t> known;
  int32_t last = -1;
  int32_t label = 0;
  for (size_t i = 0; int32_t& code : stored.codes.pixels) {
    if (code != last && !known.contains(code)) {
      known[code] = At(fmt::format("{}: at x {}, y {}", path, i % width, i / width),
                       [&] { return ClassOf(stored, code); });
    }
    if (code != last) label = known[last = code];
    code = label;
    ++i;
  }
  return std::move(stored.codes);
}

int32_t MaskCoding::CodeOf(int32_t label) const {
  label = std::max(label, 0);
  if (conf_.has_threshold()) return label * (conf_.threshold() > 255 ? UINT16_MAX : 255);
  return codes_.empty() ? label : codes_.at(label);
}

std::string MaskCoding::Encode(const Mask& mask) const {
  std::vector<int32_t> codes(mask.pixels.size());
  std::ranges::transform(mask.pixels, codes.begin(), [&](int32_t label) { return CodeOf(label); });
  const size_t channels = conf_.colour().empty() ? 1 : 3;
  if (channels == 1 && std::ranges::max(codes) > 255)
    return EncodePng(BitmapOf<uint16_t>{1, mask.size, {codes.begin(), codes.end()}});
  std::vector<uint8_t> bytes;
  bytes.reserve(channels * codes.size());
  for (const uint32_t code : codes) {
    for (size_t c = channels; c-- > 0;) bytes.push_back(static_cast<uint8_t>(code >> (8 * c)));
  }
  return EncodePng(Tensor::From({mask.size.height, mask.size.width, channels}, bytes));
}

}  // namespace singa
