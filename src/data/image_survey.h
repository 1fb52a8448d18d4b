#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace singa {

/// What a job for a folder of classes must know about it.
struct ImageSurvey {
  size_t images, classes;
  /// These four are judged by at most 256 of the images. The sizes are medians.
  bool grey;
  size_t height, width;
  bool same_size;
  /// The images of each class, in the order of the classes.
  std::vector<size_t> counts;
};

ImageSurvey SurveyImages(const std::string& folder);

}  // namespace singa
