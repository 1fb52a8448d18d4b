#include "data/mask/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "data/threads.h"

namespace singa {
namespace {

MaskTones TonesOf(const StoredMask& mask) {
  constexpr int32_t kNear = 40;
  constexpr int32_t kNoise = 2;
  const std::vector<int32_t>& codes = mask.codes.pixels;
  MaskTones tones;
  for (size_t i = 0; i < codes.size(); ++i) {
    const int32_t colour = mask.ColourOf(codes[i]);
    const auto [low, high] = std::minmax({colour / 65536, colour / 256 % 256, colour % 256});
    const auto is_like = [&](size_t other) {
      return other < codes.size() &&
             std::abs(mask.BrightnessOf(codes[other]) - mask.BrightnessOf(codes[i])) <= kNoise;
    };
    if (high <= kNear) {
      ++tones.black;
    } else if (low >= 255 - kNear) {
      ++tones.white;
    } else {
      ++tones.between;
      const size_t below = i + mask.codes.size.width;
      if (is_like(i + 1) && is_like(below) && is_like(below + 1)) ++tones.flat;
    }
  }
  return tones;
}

/// As text, for other processes: its kind, whether it is lossy, its tones, and each code with its
/// colour.
std::string FindingOf(const StoredMask& mask) {
  std::vector<int32_t> codes = mask.Distinct();
  if (mask.kind == StoredMask::kColours) codes.resize(std::min(codes.size(), 2 * kMostMaskColours));
  const auto [black, white, between, flat] = TonesOf(mask);
  std::string finding = fmt::format("{} {:d} {} {} {} {}", static_cast<int>(mask.kind), mask.lossy,
                                    black, white, between, flat);
  for (const int32_t code : codes) finding += fmt::format(" {} {}", code, mask.ColourOf(code));
  return finding;
}

}  // namespace

MaskSurvey::MaskSurvey(const std::vector<std::string>& paths, Group& group, size_t threads) {
  std::vector<std::string> findings(paths.size());
  ForOwnFiles(group, paths.size(), threads,
              [&](size_t i) { findings[i] = FindingOf(StoredMask::Read(paths[i])); });
  ShareFindings(group, &findings);
  for (size_t i = 0; i < paths.size(); ++i) Add(paths[i], findings[i]);
}

void MaskSurvey::Add(const std::string& path, const std::string& finding) {
  std::istringstream numbers(finding);
  int kind = 0;
  bool lossy = false;
  numbers >> kind >> lossy;
  for (size_t* sum : {&tones_.black, &tones_.white, &tones_.between, &tones_.flat}) {
    size_t count = 0;
    numbers >> count;
    *sum += count;
  }
  has_jpegs_ |= lossy;
  if (lossy) return;
  has_bits_ |= kind == StoredMask::kBits;
  by_colour_ |= kind == StoredMask::kColours;
  for (int32_t code = 0, colour = 0; numbers >> code >> colour;) {
    if (kind == StoredMask::kLevels || kind == StoredMask::kIndices) values_.insert(code);
    if (kind == StoredMask::kIndices)
      by_colour_ |= palette_.emplace(code, colour).first->second != colour;
    if (too_colourful_.empty()) colours_.insert(colour);
  }
  if (too_colourful_.empty() && colours_.size() > kMostMaskColours) too_colourful_ = path;
}

bool MaskSurvey::LookBlackAndWhite() const {
  return tones_.white > 0 && 2 * tones_.between <= tones_.black + tones_.white &&
         50 * tones_.flat <= tones_.white;
}

bool MaskSurvey::AreSmoothed() const {
  // Small numbers of classes beside a void of 255 look black and white too, but have none of these.
  const auto is_light = [](int32_t colour) { return colour >= 0x800000 && colour != kWhite; };
  const bool deep = !values_.empty() && *values_.rbegin() > 255;
  return LookBlackAndWhite() && !deep && std::ranges::count_if(colours_, is_light) > 1;
}

MaskConf MaskSurvey::Complete(MaskConf conf) const {
  if (conf.has_threshold() || !conf.colour().empty()) return conf;
  const bool by_colour = (by_colour_ && conf.palette().empty()) || !conf.ignore_colour().empty();
  if (!by_colour && conf.palette().empty()) {
    for (const auto& [index, colour] : palette_) {
      while (conf.palette_size() < index) conf.add_palette("");
      conf.add_palette(ColourName(colour));
    }
  }
  if (!conf.value().empty()) return conf;
  if (by_colour) {
    Require(too_colourful_.empty(),
            "{}: with this one the masks have over {} colours, as smoothed edges and photographs "
            "do; save them without anti-aliasing, or for two classes set data.masks.threshold",
            too_colourful_, kMostMaskColours);
    std::set<int32_t> colours = colours_;
    for (const std::string& ignored : conf.ignore_colour())
      colours.erase(PackColour(ParseColour(ignored)));
    for (const int32_t colour : colours) conf.add_colour(ColourName(colour));
  } else if (!by_colour_ && std::ranges::includes(std::set<int32_t>{0, 255, UINT16_MAX}, values_) &&
             (has_bits_ || values_ != std::set{0})) {
    conf.add_value(0);
    conf.add_value(255);
  }
  return conf;
}

}  // namespace singa
