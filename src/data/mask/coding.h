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

/// What a MaskConf means.
class MaskCoding {
 public:
  /// `ignored` is the loss's ignore_label: a value that then needs no place in the settings.
  explicit MaskCoding(const MaskConf& conf, std::optional<int> ignored = {});

  /// The classes in a file. Errors name the path and the pixel.
  Mask Read(const std::string& path) const;
  /// A PNG file that has these classes in the same way. kUnlabelled is drawn as class 0.
  std::string Encode(const Mask& mask) const;

 private:
  int32_t ClassOf(const StoredMask& mask, int32_t code) const;
  /// The level or the colour that a class is written with.
  int32_t CodeOf(int32_t label) const;

  MaskConf conf_;
  std::optional<int> ignored_;
  std::vector<int32_t> codes_;          // Of the classes, where the settings list them.
  std::map<int32_t, int32_t> classes_;  // Of those, and of the colours to ignore.
};

}  // namespace singa
