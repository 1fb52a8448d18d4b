#include "data/image/survey.h"

#include <algorithm>
#include <array>
#include <utility>

#include "data/image/listing.h"
#include "data/image/pixel_loss.h"
#include "data/image/source.h"
#include "data/threads.h"

namespace singa {
namespace {

struct Glimpse {
  int32_t label = 0;
  Extent size;
  bool grey = false;
  bool transparent = false;
  /// Whether it has 16 bits that are more than 8 written twice.
  bool deep = false;
  PixelLoss loss;
  Look look;
  /// Each channel's mean of the values, and of their squares.
  std::array<double, 3> means{}, squares{};
  std::string fault;
};

/// Of those of ChooseFromClasses that can be read. Training will name the others.
std::vector<Glimpse> GlimpseImages(const ImageListing& listing, const std::string& background) {
  constexpr Extent kThumbnail = {48, 48};
  const PixelFormat format = {.background = ParseColour(background), .bits = 16};
  const std::vector<size_t> chosen = ChooseFromClasses(listing.labels);
  std::vector<Glimpse> glimpses(chosen.size());
  ForEachOnThreads(chosen.size(), /*threads=*/0, [&](size_t i) {
    Glimpse& glimpse = glimpses[i];
    glimpse.label = listing.labels[chosen[i]];
    try {
      DecodedImage image = DecodeImageFile(listing.paths[chosen[i]], kThumbnail);
      glimpse.size = image.full_size;
      glimpse.transparent = !image.alpha.empty();
      glimpse.deep = !image.low.empty() && image.low != image.bitmap.pixels;
      glimpse.loss = FindPixelLoss(image, format);
      const Picture picture = OpaquePicture(std::move(image), format);
      glimpse.grey = IsGrey(picture);
      const FineBitmap small =
          FitBitmap(std::get<FineBitmap>(picture), 3, kThumbnail, ResizeMode::kStretch);
      glimpse.look = Look::Of(small);
      for (size_t at = 0; at < small.pixels.size(); ++at) {
        const double value = small.pixels[at];
        const size_t area = small.size.area();
        glimpse.means[at / area] += value / static_cast<double>(area);
        glimpse.squares[at / area] += value * value / static_cast<double>(area);
      }
    } catch (const InputError& error) {
      glimpse.fault = error.what();
    }
  });
  const std::string first_fault = glimpses.front().fault;
  std::erase_if(glimpses, [](const Glimpse& glimpse) { return !glimpse.fault.empty(); });
  Require(!glimpses.empty(), "{}", first_fault);
  return glimpses;
}

template <class Field>
std::vector<Field> FieldOfEach(const std::vector<Glimpse>& glimpses, Field Glimpse::* field) {
  std::vector<Field> fields;
  fields.reserve(glimpses.size());
  for (const Glimpse& glimpse : glimpses) fields.push_back(glimpse.*field);
  return fields;
}

/// The same on the background of `conf`, which gets what the images need and it does not state.
std::vector<Glimpse> GlimpseAndComplete(const ImageListing& listing, ImageConf* conf) {
  PixelFormat::Of(*conf);
  const std::string tried = conf->has_background() ? conf->background() : "white";
  std::vector<Glimpse> glimpses = GlimpseImages(listing, tried);
  if (!conf->has_bits() && std::ranges::any_of(glimpses, &Glimpse::deep)) conf->set_bits(16);
  if (conf->has_background() || std::ranges::none_of(glimpses, &Glimpse::transparent))
    return glimpses;
  conf->set_background(ClearestBackground(FieldOfEach(glimpses, &Glimpse::loss)));
  if (conf->background() != tried) glimpses = GlimpseImages(listing, conf->background());
  return glimpses;
}

bool AreFarFromBlack(const std::vector<Glimpse>& glimpses) {
  constexpr double kFarDeviations = 6;
  for (size_t c = 0; c < 3; ++c) {
    double mean = 0;
    double square = 0;
    for (const Glimpse& glimpse : glimpses) {
      mean += glimpse.means[c] / static_cast<double>(glimpses.size());
      square += glimpse.squares[c] / static_cast<double>(glimpses.size());
    }
    if (mean * mean > kFarDeviations * kFarDeviations * (square - mean * mean)) return true;
  }
  return false;
}

}  // namespace

ImageSurvey SurveyImages(const std::string& folder, const ImageConf& given) {
  const ImageListing listing = ImageListing::ByClass(folder);
  listing.WarnOfOmissions();
  WarnOfFalseClasses(listing);
  return SurveyImages(listing, given);
}

ImageSurvey SurveyImages(const ImageListing& listing, const ImageConf& given) {
  ImageConf conf = given;
  const std::vector<Glimpse> glimpses = GlimpseAndComplete(listing, &conf);
  std::vector<Extent> sizes = FieldOfEach(glimpses, &Glimpse::size);
  const auto median = [&](size_t Extent::* side) {
    std::ranges::sort(sizes, {}, side);
    return sizes[sizes.size() / 2].*side;
  };
  return {.images = listing.paths.size(),
          .classes = listing.classes,
          .counts = listing.Counts(),
          .conf = conf,
          .grey = std::ranges::all_of(glimpses, &Glimpse::grey),
          .height = median(&Extent::height),
          .width = median(&Extent::width),
          .same_size = std::ranges::all_of(sizes, [&](Extent size) { return size == sizes[0]; }),
          .handedness = FindHandedness(FieldOfEach(glimpses, &Glimpse::look),
                                       FieldOfEach(glimpses, &Glimpse::label)),
          .far_from_black = AreFarFromBlack(glimpses)};
}

bool LookLikeSets(const ImageSets& sets, const ImageConf& given) {
  if (sets.validation.empty()) return false;
  // The images of two sets, with a label for each class of each.
  ImageListing both = ImageListing::ByClass(sets.train);
  const ImageListing other = ImageListing::ByClass(sets.validation);
  const bool uneven = both.paths.size() >= 2 * other.paths.size();
  for (int32_t& label : both.labels) label *= 2;
  for (size_t i = 0; i < other.paths.size(); ++i) {
    const auto place = std::ranges::find(both.classes, other.classes[other.labels[i]]);
    both.paths.push_back(other.paths[i]);
    both.labels.push_back(static_cast<int32_t>(2 * (place - both.classes.begin()) + 1));
  }
  ImageConf conf = given;
  const std::vector<Glimpse> glimpses = GlimpseAndComplete(both, &conf);
  const std::vector<Look> looks = FieldOfEach(glimpses, &Glimpse::look);
  std::vector<int32_t> outer;
  std::vector<int32_t> inner;
  for (const Glimpse& glimpse : glimpses) {
    outer.push_back(glimpse.label % 2);
    inner.push_back(glimpse.label / 2);
  }
  // Where the pictures show neither, a much larger folder is a training set.
  constexpr double kChance = 0.05;
  const double by_outer = Separation(looks, outer);
  return Separation(looks, inner) > 2 * by_outer + kChance || (uneven && by_outer < kChance);
}

}  // namespace singa
