// Between the pixels of a mask's file and the classes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "data/mask/stored.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// How masks are read, in words for the user.
std::string Describe(const MaskConf& conf);

/// A model's settings, with those that are `given` in their place.
MaskConf Overlay(MaskConf model, const MaskConf& given);

/// What a MaskConf means.
class MaskCoding {
 public:
  /// `ignored` is the loss's ignore_label: a value that then needs no place in the settings.
  explicit MaskCoding(const MaskConf& conf, std::optional<int> ignored = {});

  /// The classes in a file. Errors name the path and the pixel.
  Mask Read(const std::string& path) const { return Read(path, StoredMask::Read(path)); }
  Mask Read(const std::string& path, StoredMask stored) const;
  /// Whether white pixels do not count, which a mask in black and white would not mean.
  bool IgnoresWhite() const {
    return (ignored_ == 255 || ignored_ == UINT16_MAX) && !classes_.contains(*ignored_) &&
           conf_.colour().empty() && !conf_.has_threshold();
  }
  /// A PNG file that has these classes in the same way. kUnlabelled is drawn as class 0.
  std::string Encode(const Mask& mask) const;

 private:
  int32_t ClassOf(const StoredMask& mask, int32_t code) const;
  /// The index that the training masks' palette has for a pixel's colour, or else its own code.
  int32_t IndexOf(const StoredMask& mask, int32_t code) const;
  /// The level or the colour that a class is written with.
  int32_t CodeOf(int32_t label) const;

  MaskConf conf_;
  std::optional<int> ignored_;
  std::vector<int32_t> codes_;          // Of the classes, where the settings list them.
  std::map<int32_t, int32_t> classes_;  // Of those, and of the colours to ignore.
  std::vector<int32_t> palette_;        // -1 for an unused index.
};

}  // namespace singa
