#include "serve/mask_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "data/image/source.h"
#include "io/file.h"
#include "model/loss/pixel_labels.h"
#include "serve/prediction.h"
#include "singa-like/core/log.h"

namespace singa {

MaskFolder::MaskFolder(std::string path, const Model& model, std::span<const Dataset> sets,
                       bool overwrite)
    : path_(std::move(path)), coding_(model.info().masks()), several_sets_(sets.size() > 1) {
  Require(model.net().output_shape().size() == 3,
          "a PNG file holds a mask with two axes, but the net's output is {}; name a .npy file",
          model.net().output_shape());
  std::error_code error;
  const auto real = [&](const std::string& file) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(file, error), error);
  };
  std::map<std::filesystem::path, std::string> owners;
  for (const Dataset& set : sets) {
    for (size_t i = 0; i < set.size(); ++i) {
      const auto [owner, first] = owners.emplace(real(PathOf(set, i)), SampleName(set, i));
      Require(first, "{} would be the mask of both {} and {}; predict them apart, or rename one",
              PathOf(set, i), owner->second, SampleName(set, i));
    }
  }
  for (const Dataset& set : sets) {
    for (const int32_t row : set.rows()) {
      const std::string image = set.source().FileOf(row);
      Require(image.empty() || !owners.contains(real(image)),
              "a mask would replace the image {}; name another folder", image);
    }
  }
  for (const auto& [file, sample] : owners) {
    Require(overwrite || !exists(file, error),
            "{} exists; name another folder with --masks, or replace its files with --overwrite",
            file.string());
  }
  std::filesystem::create_directories(path_, error);
  Require(!error, "{}: cannot create the folder: {}", path_, error.message());
}

std::string MaskFolder::PathOf(const Dataset& set, size_t position) const {
  const int32_t row = set.rows()[position];
  const std::filesystem::path image = set.source().FileOf(row);
  const std::filesystem::path input = set.name();
  std::filesystem::path name = image == input ? image.filename() : image.lexically_relative(input);
  if (image.empty()) {
    name = fmt::format("{}{}.png", several_sets_ ? input.stem().string() + "_" : "",
                       set.source().NumberOf(row));
  }
  return path_ / name.replace_extension(".png");
}

void MaskFolder::Write(const Dataset& set, size_t position, const Tensor& classes) {
  Mask mask = {1, {classes.shape(0), classes.shape(1)}, classes.ToVector<int32_t>()};
  if (const auto* images = dynamic_cast<const ImageSource*>(&set.source())) {
    const ImageOptions& options = images->options();
    mask = UnfitMask(ResizeMaskPart(mask, {.size = mask.size}, options.size),
                     images->FullSizeOf(set.rows()[position]), options.resize, options.format);
  }
  if (std::ranges::count(mask.pixels, kUnlabelled) > 0 && !std::exchange(said_cropped_, true)) {
    Warn(fmt::format(
        "{}: the model sees only the centre of an image, so the edges of the mask get class 0; for "
        "whole masks, train with data.resize \"stretch\" or \"pad\"",
        SampleName(set, position)));
  }
  const std::filesystem::path file = PathOf(set, position);
  std::error_code left_to_the_writer;
  create_directories(file.parent_path(), left_to_the_writer);
  WriteFile(file, coding_.Encode(mask));
}

}  // namespace singa
