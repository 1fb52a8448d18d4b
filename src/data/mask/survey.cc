#include "data/mask/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "data/threads.h"

namespace singa {
namespace {

/// As text, for other processes: its kind, whether it is lossy, and each code with its colour.
std::string FindingOf(const StoredMask& mask) {
  std::vector<int32_t> codes = mask.Distinct();
  if (mask.kind == StoredMask::kColours) codes.resize(std::min(codes.size(), 2 * kMostMaskColours));
  std::string finding = fmt::format("{} {:d}", static_cast<int>(mask.kind), mask.lossy);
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

MaskConf MaskSurvey::Complete(MaskConf conf) const {
  if (CodedClasses(conf) > 0) return conf;
  if (by_colour_ || !conf.ignore_colour().empty()) {
    Require(too_colourful_.empty(),
            "{}: with this one the masks have over {} colours, as smoothed edges and photographs "
            "do; save them without anti-aliasing, or for two classes set data.masks.threshold",
            too_colourful_, kMostMaskColours);
    std::set<int32_t> colours = colours_;
    for (const std::string& ignored : conf.ignore_colour())
      colours.erase(PackColour(ParseColour(ignored)));
    for (const int32_t colour : colours) conf.add_colour(ColourName(colour));
  } else if (std::ranges::includes(std::set<int32_t>{0, 255, UINT16_MAX}, values_) &&
             (has_bits_ || values_ != std::set{0})) {
    conf.add_value(0);
    conf.add_value(255);
  }
  return conf;
}

}  // namespace singa
