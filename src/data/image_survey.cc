#include "data/image_survey.h"

#include <algorithm>

#include "data/image_listing.h"
#include "data/image_source.h"
#include "data/image_threads.h"

namespace singa {

ImageSurvey SurveyImages(const std::string& folder) {
  constexpr size_t kJudged = 256;
  constexpr Extent kThumbnail = {32, 32};  // Enough to see colour.
  const ImageListing listing = ImageListing::ByClass(folder);
  const size_t count = listing.paths.size();

  struct Finding {
    Extent size;
    bool grey = false;
    std::string fault;
  };
  std::vector<Finding> findings(std::min(count, kJudged));
  ForEachFile(findings.size(), /*threads=*/0, [&](size_t i) {
    try {
      const DecodedImage image =
          DecodeImageFile(listing.paths[i * count / findings.size()], kThumbnail);
      findings[i] = {image.full_size, image.bitmap.IsGrey(), ""};
    } catch (const InputError& error) {
      findings[i].fault = error.what();  // Training will name it.
    }
  });
  const std::string first_fault = findings.front().fault;
  std::erase_if(findings, [](const Finding& finding) { return !finding.fault.empty(); });
  Require(!findings.empty(), "{}", first_fault);

  const auto median = [&](size_t Extent::* side) {
    std::vector<size_t> sides;
    sides.reserve(findings.size());
    for (const Finding& finding : findings) sides.push_back(finding.size.*side);
    std::ranges::sort(sides);
    return sides[sides.size() / 2];
  };
  return {
      .images = count,
      .classes = listing.classes.size(),
      .grey = std::ranges::all_of(findings, &Finding::grey),
      .height = median(&Extent::height),
      .width = median(&Extent::width),
      .same_size = std::ranges::all_of(
          findings, [&](const Finding& finding) { return finding.size == findings.front().size; }),
      .counts = listing.Counts()};
}

}  // namespace singa
