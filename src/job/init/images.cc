// The starter for folders of images: a convolutional net with batch norm.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "data/image/sets.h"
#include "data/image/survey.h"
#include "data/table/vocabulary.h"
#include "job/init/draft.h"
#include "job/text.h"

namespace singa {
namespace {

/// Images up to this size keep it, if all have the same.
constexpr size_t kLargestOwnSide = 64;
/// The arithmetic of a whole run: a few minutes on two cores.
constexpr double kStarterFlops = 4e13;

/// The folders to read: those that the user has set, and else those found under the request's.
ImageSets ChooseImageSets(Draft* draft) {
  const DataConf& given = draft->given.data();
  if (given.train().has_path()) return {.train = given.train().path()};
  const std::string& root = draft->request.data;
  const std::optional<ImageSets> sets = FindImageSets(root);
  if (!sets) return {.train = root};
  if (!sets->sure && !LookLikeSets(*sets, given.image())) {
    draft->Say(
        "the folders of {} are taken as the classes, though all hold the same folders; if "
        "those are the classes, name one set, such as {}",
        JobString(sets->parent), JobString(sets->train));
    return {.train = sets->parent};
  }
  draft->Say("training images come from {}", JobString(sets->train));
  if (!sets->sure) {
    draft->Say(
        "the folders of {0} are taken as sets; if they are the classes, add --set "
        "data.train.path={0}",
        JobString(sets->parent));
  }
  for (const std::string& folder : sets->unused) {
    draft->Say("{} is not used: it is not the validation or test set of the training classes",
               JobString(folder));
  }
  return *sets;
}

/// Adds a validation or test folder, if there is one.
bool DraftOtherFolder(const char* field, const std::string& folder, Draft* draft) {
  if (folder.empty()) return false;
  draft->Source(field, folder);
  if (field == std::string_view("validation")) draft->validation_samples = 1;  // At least.
  draft->Say("{} images come from {}", field, JobString(folder));
  return true;
}

/// Why training images should not be mirrored; empty if nothing speaks against it.
std::string ReasonNotToMirror(const ImageSurvey& survey, size_t shorter_side) {
  const auto name = [&](size_t label) { return JobString(survey.classes[label]); };
  if (const auto& handed = survey.handedness) {
    return handed->opposite
               ? fmt::format("{} would look like {}", name(handed->label), name(*handed->opposite))
               : fmt::format("those of {} all face one way", name(handed->label));
  }
  // In photographs the difference may be too fine for the survey to see.
  for (size_t label = 0; label < survey.classes.size(); ++label) {
    for (const std::string& word : WordsOfName(survey.classes[label])) {
      if (word == "left" || word == "right" || word.ends_with("clockwise"))
        return fmt::format("the class {} is named for a direction", name(label));
    }
  }
  if (survey.grey && shorter_side <= kLargestOwnSide)
    return "small grey images are often digits or letters";
  return "";
}

bool ChooseMirroring(const ImageSurvey& survey, size_t shorter_side, Draft* draft) {
  const AugmentConf& given = draft->given.data().augment();
  const std::string reason = ReasonNotToMirror(survey, shorter_side);
  const bool flip = given.has_flip() ? given.flip() : reason.empty();
  if (flip) {
    draft->Say(
        "training images are mirrored at random; if left and right matter, turn that off "
        "with --set data.augment.flip=false");
  } else if (!given.has_flip()) {
    draft->Say("training images are not mirrored, since {}", reason);
  }
  return flip;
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

void DraftPixels(const ImageConf& conf, Draft* draft) {
  if (conf.ByteSizeLong() == 0) return;
  draft->Line("  image {{ {} }}  # How the files' pixels become values.", OneLine(conf));
  if (conf.has_background())
    draft->Say("transparent pixels are laid on the background {}", JobString(conf.background()));
  if (conf.bits() == 16) draft->Say("16-bit images keep all of their levels");
}

void DraftForImages(Draft* draft) {
  const std::string& root = draft->request.data;
  std::error_code left_to_the_reader;
  Require(std::filesystem::is_directory(root, left_to_the_reader),
          "{}: expected a folder that has a folder of images for each class, but this is one image",
          root);
  const ImageSets sets = ChooseImageSets(draft);
  const ImageSurvey survey = SurveyImages(sets.train, draft->given.data().image());
  const size_t classes = survey.classes.size();
  Require(classes > 1, "{}: expected a folder for each of at least two classes, found {}",
          sets.train, classes);
  draft->starter.format = "images";
  draft->starter.samples = survey.images;
  draft->starter.classes = classes;
  draft->Say("{} {} images in {} classes, {} {} wide and {} high", survey.images,
             survey.grey ? "grey" : "colour", classes, survey.same_size ? "all" : "typically",
             survey.width, survey.height);
  draft->Say("the classes are {}", ListNames(survey.classes));

  draft->Source("train", sets.train);
  if (!DraftOtherFolder("validation", sets.validation, draft)) draft->ValidationFraction();
  DraftOtherFolder("test", sets.test, draft);
  DraftPixels(survey.conf, draft);

  if (draft->given.has_pretrained()) {
    draft->Line("  augment {{ min_area: 0.5 flip: {} }}  # Random crops, and mirror images.",
                ChooseMirroring(survey, std::min(survey.height, survey.width), draft));
    draft->Line("}}");
    return DraftFineTuning(survey.counts, false, draft);
  }

  const bool own = survey.same_size && std::max(survey.height, survey.width) <= kLargestOwnSide;
  const ImageSize size = own ? ImageSize{survey.height, survey.width} : ReducedSize(survey);
  const size_t shorter = std::min(size.height, size.width);
  const bool flip = ChooseMirroring(survey, shorter, draft);
  if (!own) draft->Line(R"(  resize: "crop"  # Or "stretch" or "pad", which keep the edges.)");
  draft->Line(
      "  # Random changes to training images. flip mirrors them, which changes text and arrows.");
  const std::string shift =
      survey.far_from_black ? "min_area: 0.8" : fmt::format("pad: {}", shorter / 12);
  draft->Line("  augment {{ {} flip: {} }}", own ? shift : "min_area: 0.5", flip);
  draft->Line("}}");
  const size_t channels = survey.grey ? 1 : 3;
  draft->Line("input_shape: [{}, {}, {}]  # Channels, height, width.\n", channels, size.height,
              size.width);
  draft->Say("the input is [{}, {}, {}]; training images are cropped at random", channels,
             size.height, size.width);

  // A training step is about three forward passes.
  const double epoch_flops =
      3 * DraftConvolutions(channels, size, draft) * static_cast<double>(survey.images);
  draft->Output(survey.counts);
  const auto epochs = static_cast<size_t>(std::clamp(kStarterFlops / epoch_flops, 3.0, 60.0));
  const size_t batch_size = survey.images < 500 ? 16 : survey.images < 10'000 ? 32 : 128;
  draft->Line("# The epochs are sized for a CPU. More usually give a better model.");
  draft->Training(0.05, batch_size, epochs, 0);
  if (!own) {
    draft->Say(
        "on photographs a published model is usually far more accurate; to fine-tune one, add "
        "--pretrained hf:timm/resnet18.a1_in1k");
  }
}

}  // namespace singa
