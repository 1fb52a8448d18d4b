// Judges sets of images by rough descriptions, with no net and no training.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/image/bitmap.h"

namespace singa {

/// What an image looks like, and what its mirror image does.
struct Look {
  /// The shapes, wherever they are and whatever their colours; the places of the edges; and the
  /// places of the colours.
  enum Aspect : uint8_t { kShapes, kEdges, kColours, kAspects };
  using Features = std::array<std::vector<float>, kAspects>;

  /// Of a picture with any number of channels, which must be the same for looks that are compared.
  static Look Of(const FineBitmap& picture);

  Features plain, mirrored;
};

/// The rising positions of some hundreds of samples that stand for all, as many of each class.
std::vector<size_t> ChooseFromClasses(std::span<const int32_t> labels);

/// How much more alike the images of one label are than any two: about 0 if the labels have nothing
/// to do with the pictures, and at most 1.
double Separation(std::span<const Look> looks, std::span<const int32_t> labels);

/// A class whose images face one way, so that their mirror images are not like them.
struct Handedness {
  int32_t label;
  /// The class that they are like, if there is one.
  std::optional<int32_t> opposite;
};

/// The class that mirroring would harm most, if there is evidence of any.
std::optional<Handedness> FindHandedness(std::span<const Look> looks,
                                         std::span<const int32_t> labels);

class Dataset;

/// Warns if augment.flip turns one class of the samples into another. `names` may be empty.
void WarnOfMirroring(const Dataset& samples, std::span<const std::string> names);

}  // namespace singa
