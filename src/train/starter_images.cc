// The starter for folders of images: a convolutional net with batch norm.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "data/image_survey.h"
#include "model/settings.h"
#include "train/starter_draft.h"

namespace singa {
namespace {

/// Images up to this size keep it, if all have the same.
constexpr size_t kLargestOwnSide = 64;
/// The arithmetic of a whole run: a few minutes on two cores.
constexpr double kStarterFlops = 4e13;

/// The names of a folder's folders that are not hidden.
std::set<std::string> FoldersIn(const std::filesystem::path& folder) {
  std::set<std::string> names;
  std::error_code left_to_the_reader;
  for (const auto& entry : std::filesystem::directory_iterator(folder, left_to_the_reader)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory(left_to_the_reader) && !name.starts_with('.')) names.insert(name);
  }
  return names;
}

/// The folder inside `root` that has one of these names in any letter case, or nothing.
std::string FolderNamed(const std::filesystem::path& root, const std::set<std::string>& names) {
  for (const std::string& name : FoldersIn(root)) {
    if (names.contains(ToLower(name))) return root / name;
  }
  return "";
}

/// Adds a validation or test folder if it has the training folder's classes.
bool DraftOtherFolder(const char* field, const std::string& folder, const std::string& train,
                      Draft* draft) {
  if (folder.empty()) return false;
  const std::set<std::string> classes = FoldersIn(folder);
  if (classes.empty() || !std::ranges::includes(FoldersIn(train), classes)) {
    draft->Say("{} is not used: its folders are not the training classes", JobString(folder));
    return false;
  }
  draft->Source(field, folder);
  draft->Say("{} images come from {}", field, JobString(folder));
  return true;
}

struct ImageSize {
  size_t height, width;
};

/// The images' shape at an area that is smaller for more of them, and never larger than theirs.
ImageSize ReducedSize(const ImageSurvey& survey) {
  const double side = survey.images <= 2'000 ? 128 : survey.images <= 10'000 ? 96 : 64;
  const auto height = static_cast<double>(survey.height);
  const auto width = static_cast<double>(survey.width);
  const double scale = std::min(1.0, side / std::sqrt(height * width));
  const auto round = [&](double size) {
    return 8 * static_cast<size_t>(std::clamp(std::round(size * scale / 8), 1.0, side / 4));
  };
  return {round(height), round(width)};
}

/// Stages of two 3×3 convolutions, each stage at half the size and twice the channels of the one
/// before. Returns the FLOPs of a sample's forward pass.
double DraftConvolutions(size_t channels, ImageSize size, Draft* draft) {
  double flops = 0;
  int count = 0;
  const auto convolve = [&](size_t outputs, size_t stride) {
    draft->Line(R"(layer {{ name: "conv{}" type: "convolution" convolution_conf {{ num_output: {} )"
                "kernel_size: 3 pad: 1{} bias_term: false }} }}",
                ++count, outputs, stride > 1 ? " stride: 2" : "");
    draft->Line(R"(layer {{ name: "bn{}" type: "batchnorm" }} layer {{ type: "relu" }})", count);
    size = {(size.height + stride - 1) / stride, (size.width + stride - 1) / stride};
    flops += 18 * static_cast<double>(size.height * size.width * channels * outputs);
    channels = outputs;
  };
  const bool large = size.height * size.width > 48 * 48;
  for (size_t outputs = 32;; outputs *= 2) {
    convolve(outputs, large && count == 0 ? 2 : 1);
    // Large images spend their time in the first stage, so it has only one convolution.
    if (!large || count > 1) convolve(outputs, 1);
    if (outputs == (large ? 256 : 128) || std::min(size.height, size.width) < 8) break;
    draft->Line(
        R"(layer {{ type: "pooling" pooling_conf {{ pool: MAX kernel_size: 2 stride: 2 }} }})");
    draft->Line("");
    size = {size.height / 2, size.width / 2};
  }
  draft->Line(R"(layer {{ type: "pooling" pooling_conf {{ pool: AVE global_pooling: true }} }})");
  draft->Line("");
  draft->Say("a net of {} convolutions with batch norm", count);
  return flops;
}

}  // namespace

void DraftForImages(Draft* draft) {
  const std::string& root = draft->request.data;
  std::error_code left_to_the_reader;
  Require(std::filesystem::is_directory(root, left_to_the_reader),
          "{}: expected a folder that has a folder of images for each class, but this is one image",
          root);
  std::string train = FolderNamed(root, {"train", "training"});
  const bool parted = FoldersIn(train).size() > 1;  // Else "train" may be a class.
  if (!parted) train = root;
  const ImageSurvey survey = SurveyImages(train);
  Require(survey.classes > 1, "{}: expected a folder for each of at least two classes, found {}",
          train, survey.classes);
  draft->starter.format = "images";
  draft->starter.samples = survey.images;
  draft->starter.classes = survey.classes;
  draft->Say("{} {} images in {} classes, {} {} wide and {} high", survey.images,
             survey.grey ? "grey" : "colour", survey.classes,
             survey.same_size ? "all" : "typically", survey.width, survey.height);

  draft->Source("train", train);
  const auto add = [&](const char* field, const std::set<std::string>& names) {
    return parted && DraftOtherFolder(field, FolderNamed(root, names), train, draft);
  };
  if (!add("validation", {"val", "valid", "validation"})) draft->ValidationFraction();
  add("test", {"test", "testing"});

  const bool own = survey.same_size && std::max(survey.height, survey.width) <= kLargestOwnSide;
  const ImageSize size = own ? ImageSize{survey.height, survey.width} : ReducedSize(survey);
  const size_t shorter = std::min(size.height, size.width);
  // Small grey images are often digits or letters, which a mirror would change.
  const bool flip = !survey.grey || shorter > kLargestOwnSide;
  if (!own) draft->Line(R"(  resize: "crop"  # Or "stretch" or "pad", which keep the edges.)");
  draft->Line("  # Random changes to training images. flip: true suits all but text and the like.");
  draft->Line("  augment {{ {} flip: {} }}",
              own ? fmt::format("pad: {}", shorter / 12) : "min_area: 0.5", flip);
  draft->Line("}}");
  const size_t channels = survey.grey ? 1 : 3;
  draft->Line("input_shape: [{}, {}, {}]  # Channels, height, width.\n", channels, size.height,
              size.width);
  draft->Say("the input is [{}, {}, {}]; training images are cropped{} at random", channels,
             size.height, size.width, flip ? " and mirrored" : "");

  // A training step is about three forward passes.
  const double epoch_flops =
      3 * DraftConvolutions(channels, size, draft) * static_cast<double>(survey.images);
  draft->Output(survey.counts);
  const auto epochs = static_cast<size_t>(std::clamp(kStarterFlops / epoch_flops, 3.0, 60.0));
  const size_t batch_size = survey.images < 500 ? 16 : survey.images < 10'000 ? 32 : 128;
  draft->Line("# The epochs are sized for a CPU. More usually give a better model.");
  draft->Training(0.05, batch_size, epochs, 0);
}

}  // namespace singa
