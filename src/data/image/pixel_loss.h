// Finds and reports images whose picture does not reach the net.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "data/image/pixels.h"

namespace singa {

struct PixelLoss {
  enum Kind : uint8_t {
    kNone,
    kAlpha,       ///< Without its alpha it is another picture.
    kBackground,  ///< All that is opaque has the background's colour.
    kLowBytes,    ///< Its 16 bits leave few levels in 8.
    kBlank,       ///< All of its values are the same.
    kFarLevels,   ///< Its values are far from those that the model was trained on.
  };

  Kind kind = kNone;
  /// A bit for each of the backgrounds that ClearestBackground knows, set if it hides the drawing.
  uint8_t hidden_on = 0;
};

PixelLoss FindPixelLoss(const DecodedImage& image, const PixelFormat& format);

/// Whether the mean of a sample's channel is many deviations from that of `scaling`.
bool HasFarLevels(const Picture& sample, const Preprocessing& scaling);

/// The word for the background that hides the fewest of these images: white, black or a grey.
std::string ClearestBackground(std::span<const PixelLoss> losses);

/// One warning for each kind, with the name of its first image. The remedy is a setting of the job
/// if the images are `for_job`, and else of the model that is given them.
void WarnOfPixelLosses(std::span<const PixelLoss> losses,
                       const std::function<std::string(size_t)>& name, bool for_job);

}  // namespace singa
