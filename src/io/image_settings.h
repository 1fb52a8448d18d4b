// What a model file says about reading images. Loading a model checks it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "singa-like/core/data_type.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// The words of DataConf's `resize`.
enum class ResizeMode { kCrop, kStretch, kPad };
ResizeMode ParseResize(const std::string& word);

enum class PillowFilter { kNone, kBilinear, kBicubic };

/// Red, green and blue.
using Colour = std::array<uint8_t, 3>;
/// "white", "black" or "#rrggbb".
Colour ParseColour(const std::string& word, const char* field = "image.background");

/// What an ImageConf means.
struct PixelFormat {
  /// Rejects words and numbers that ImageConf does not have.
  static PixelFormat Of(const ImageConf& conf);

  DataType data_type() const { return bits == 16 ? kFloat32 : kUChar; }

  std::optional<Colour> background = {};
  /// 0 where the user has not chosen, which reads as 8 does.
  uint32_t bits = 0;
  bool bgr = false;
  PillowFilter filter = PillowFilter::kNone;
  double crop_fraction = 1;
};

/// Rejects a word that DataConf's `resize` does not have.
void RequireResize(const std::string& resize);

/// Rejects words and numbers that ImageConf does not have.
void RequireImageConf(const ImageConf& conf);

/// Rejects settings that exclude each other, and a value or a colour that is listed twice.
void RequireMaskConf(const MaskConf& conf);
/// The number of classes that the settings give, or 0 where a mask's values are the classes.
size_t CodedClasses(const MaskConf& conf);

}  // namespace singa
