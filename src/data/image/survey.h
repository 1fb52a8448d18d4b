#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "data/image/looks.h"
#include "data/image/sets.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// What a job for a folder of classes must know about it.
struct ImageSurvey {
  size_t images;
  std::vector<std::string> classes;
  /// The images of each class.
  std::vector<size_t> counts;

  // The rest is judged by some hundreds of the images.

  /// The settings that were given, and those that the images need beside them.
  ImageConf conf;
  bool grey;
  /// Medians.
  size_t height, width;
  bool same_size;
  std::optional<Handedness> handedness;
  /// Whether a channel's values lie so many deviations above 0 that a black border would drown
  /// them.
  bool far_from_black;
};

ImageSurvey SurveyImages(const std::string& folder, const ImageConf& given = {});
/// The same for images that all have a label.
ImageSurvey SurveyImages(const ImageListing& listing, const ImageConf& given);

/// Settles sets that are not sure by their pictures: sets look alike, and classes do not.
bool LookLikeSets(const ImageSets& sets, const ImageConf& given = {});

}  // namespace singa
