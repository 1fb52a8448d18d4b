#include "io/image_settings.h"

#include <charconv>
#include <set>

#include "io/text.h"
#include "model/settings.h"
#include "singa-like/core/error.h"

namespace singa {

ResizeMode ParseResize(const std::string& word) {
  const std::string lower = ToLower(word);
  if (lower == "stretch") return ResizeMode::kStretch;
  if (lower == "pad") return ResizeMode::kPad;
  Require(lower == "crop", "resize must be crop, stretch or pad, got {}", InQuotes(word));
  return ResizeMode::kCrop;
}

Colour ParseColour(const std::string& word, const char* field) {
  const std::string lower = ToLower(word);
  if (lower == "white") return {255, 255, 255};
  if (lower == "black") return {0, 0, 0};
  uint32_t rgb = 0;
  const char* end = word.data() + word.size();
  Require(word.size() == 7 && word[0] == '#' &&
              std::from_chars(word.data() + 1, end, rgb, 16).ptr == end,
          R"({} must be "white", "black" or a colour such as "#808080", got {})", field,
          InQuotes(word));
  return {static_cast<uint8_t>(rgb >> 16U), static_cast<uint8_t>(rgb >> 8U),
          static_cast<uint8_t>(rgb)};
}

PixelFormat PixelFormat::Of(const ImageConf& conf) {
  Require(conf.bits() == 8 || conf.bits() == 16, "image.bits must be 8 or 16, got {}", conf.bits());
  const std::string order = ToLower(conf.channels());
  Require(order == "rgb" || order == "bgr", R"(image.channels must be "rgb" or "bgr", got {})",
          InQuotes(conf.channels()));
  PixelFormat format = {.bits = conf.has_bits() ? conf.bits() : 0, .bgr = order == "bgr"};
  if (conf.has_background()) format.background = ParseColour(conf.background());
  const std::string filter = ToLower(conf.filter());
  Require(!conf.has_filter() || filter == "bilinear" || filter == "bicubic",
          R"(image.filter must be "bilinear" or "bicubic", got {})", InQuotes(conf.filter()));
  if (conf.has_filter())
    format.filter = filter == "bicubic" ? PillowFilter::kBicubic : PillowFilter::kBilinear;
  format.crop_fraction = conf.crop_fraction();
  Require(format.crop_fraction >= 0.25 && format.crop_fraction <= 1,
          "image.crop_fraction must be from 0.25 to 1, got {}", format.crop_fraction);
  Require(conf.has_filter() || format.crop_fraction == 1, "image.crop_fraction needs image.filter");
  return format;
}

void RequireResize(const std::string& resize) { ParseResize(resize); }

void RequireImageConf(const ImageConf& conf) { PixelFormat::Of(conf); }

void RequireMaskConf(const MaskConf& conf) {
  const bool by_colour = !conf.colour().empty() || !conf.ignore_colour().empty();
  Require(int{by_colour} + int{!conf.value().empty()} + int{conf.has_threshold()} <= 1,
          "masks are read by their values, their colours or a threshold; keep one");
  Require(!conf.has_threshold() || (conf.threshold() > 0 && conf.threshold() <= UINT16_MAX),
          "masks.threshold must be from 1 to 65535, such as 128, got {}", conf.threshold());
  std::set<uint32_t> values;
  for (const uint32_t value : conf.value()) {
    Require(value <= UINT16_MAX, "masks.value must be at most 65535, got {}", value);
    Require(values.insert(value).second, "masks.value has {} twice", value);
  }
  for (const std::string& colour : conf.palette()) {
    if (!colour.empty()) ParseColour(colour, "a colour of the masks' palette");
  }
  std::set<Colour> colours;
  for (const auto* list : {&conf.colour(), &conf.ignore_colour()}) {
    for (const std::string& colour : *list) {
      Require(colours.insert(ParseColour(colour, "a colour of the masks")).second,
              "the masks' colours have {} twice", InQuotes(colour));
    }
  }
}

size_t CodedClasses(const MaskConf& conf) {
  return conf.has_threshold() ? 2 : conf.value_size() + conf.colour_size();
}

}  // namespace singa
