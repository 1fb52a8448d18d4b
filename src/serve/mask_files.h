// A segmentation's predictions as PNG files.
#pragma once

#include <span>
#include <string>

#include "data/dataset.h"
#include "data/mask/coding.h"
#include "singa-like/io/model.h"

namespace singa {

/// A folder with a mask for each sample, coded as the training masks were. An image's mask has its
/// name and its size. That of an array's row has the row's number.
class MaskFolder {
 public:
  /// Creates the folder, unless a mask would replace an input or another mask, or without
  /// `overwrite` any file.
  MaskFolder(std::string path, const Model& model, std::span<const Dataset> sets, bool overwrite);

  /// Writes the kInt mask [H, W] of the sample at `position` of one of the sets.
  void Write(const Dataset& set, size_t position, const Tensor& classes);

 private:
  std::string PathOf(const Dataset& set, size_t position) const;

  std::string path_;
  MaskCoding coding_;
  bool several_sets_;
  bool said_cropped_ = false;
};

}  // namespace singa
