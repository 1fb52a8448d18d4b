// The starter for images with masks: a U-Net.
#include <algorithm>
#include <cmath>

#include "data/image/survey.h"
#include "data/mask/coding.h"
#include "data/mask/layout.h"
#include "data/mask/pairing.h"
#include "data/mask/survey.h"
#include "job/init/draft.h"

namespace singa {
namespace {

/// The times that the net halves the images, and its channels at their full size.
constexpr size_t kUnetDepth = 3;
constexpr size_t kUnetWidth = 16;

/// The folders that the user has set, and else those found under the request's.
std::map<SetRole, SourceConf> ChooseMaskedSets(const Draft& draft) {
  SourceConf given = draft.given.data().train();
  if (!given.has_labels()) {
    if (given.has_path()) return {};
    return FindMaskedSets(draft.request.data);
  }
  if (!given.has_path()) given.set_path(draft.request.data);
  return {{SetRole::kTrain, given}};
}

struct MaskChoice {
  MaskConf conf;
  std::optional<int> ignored;
  size_t classes = 0;
};

/// What training itself would refuse to guess is written into the job, where the user sees it.
MaskChoice ChooseClasses(const MaskSurvey& survey, const JobConf& given) {
  constexpr int32_t kVoid = 255;
  MaskChoice choice = {given.data().masks(), {}};
  if (CodedClasses(choice.conf) == 0 && (survey.has_jpegs() || survey.AreSmoothed())) {
    Require(survey.LookBlackAndWhite(),
            "JPEG masks must be black and white, since compression changes all other values; use "
            "the PNG originals, or for two classes give the least brightness of the second with "
            "--set data.masks.threshold=LEVEL");
    choice.conf.set_threshold(128);
  }
  choice.conf = survey.Complete(choice.conf);
  *choice.conf.mutable_palette() = given.data().masks().palette();  // Training notes it itself.
  if (given.loss().has_ignore_label()) choice.ignored = given.loss().ignore_label();
  std::set<int32_t> values = survey.values();
  if (survey.has_bits()) values.insert({0, 1});
  choice.classes = CodedClasses(choice.conf);
  if (choice.classes > 0) return choice;

  // Numbers of classes leave few gaps, and levels such as 0, 128 and 255 are spread out.
  const auto are_numbers = [](const std::set<int32_t>& some) {
    return some.empty() || std::cmp_less(*some.rbegin(), 4 * some.size());
  };
  std::set<int32_t> counted = values;
  counted.erase(choice.ignored.value_or(kVoid));
  if (!choice.ignored && values.contains(kVoid) && are_numbers(counted)) choice.ignored = kVoid;
  if (choice.ignored) values.erase(*choice.ignored);
  if (values.size() < 2) return choice;
  // A first class that never occurs would be a score without a use.
  if (!are_numbers(values) || !values.contains(0))
    choice.conf.mutable_value()->Add(values.begin(), values.end());
  choice.classes = choice.conf.value().empty() ? *values.rbegin() + 1 : values.size();
  return choice;
}

/// The images' shape at no more than 128 × 128 pixels, in sides that the net can halve.
Extent UnetSize(const ImageSurvey& survey) {
  constexpr double kStep = 1U << kUnetDepth;
  const auto height = static_cast<double>(survey.height);
  const auto width = static_cast<double>(survey.width);
  const double scale = std::min(1.0, 128 / std::sqrt(height * width));
  const auto round = [&](double side) {
    return static_cast<size_t>(kStep * std::max(std::round(side * scale / kStep), 1.0));
  };
  return {round(height), round(width)};
}

void DraftUnet(size_t classes, Draft* draft) {
  const auto convolve = [&](const std::string& name, size_t outputs) {
    draft->Line(R"(layer {{ type: "convolution" convolution_conf {{ num_output: {} kernel_size: 3 )"
                "pad: 1 bias_term: false }} }}",
                outputs);
    draft->Line(R"(layer {{ type: "batchnorm" }} layer {{ name: "{}" type: "relu" }})", name);
  };
  draft->Line("# On the way down, each stage has half the size and twice the channels.");
  for (size_t level = 0; level < kUnetDepth; ++level) {
    convolve(fmt::format("down{}", level + 1), kUnetWidth << level);
    draft->Line(
        R"(layer {{ type: "pooling" pooling_conf {{ pool: MAX kernel_size: 2 stride: 2 }} }})");
  }
  convolve("bottom1", kUnetWidth << kUnetDepth);
  convolve("bottom2", kUnetWidth << (kUnetDepth - 1));
  draft->Line("\n# On the way up, each stage also reads the one of its size on the way down.");
  for (size_t level = kUnetDepth; level > 0; --level) {
    draft->Line(R"(layer {{ name: "wide{}" type: "upsample" upsample_conf {{ scale: 2 }} }})",
                level);
    draft->Line(R"(layer {{ type: "concat" input: ["wide{0}", "down{0}"] }})", level);
    convolve(fmt::format("up{}", level), kUnetWidth << (std::max<size_t>(level, 2) - 2));
  }
  draft->Line(R"(layer {{ name: "out" type: "convolution" convolution_conf {{ num_output: {} )"
              "kernel_size: 1 }} }}  # One for each class.\n",
              classes);
  draft->Say("a U-Net that halves the images {} times", kUnetDepth);
}

void DraftMaskSettings(const MaskConf& conf, Draft* draft) {
  std::string fields;
  for (int i = 0; i < MaskConf::descriptor()->field_count(); ++i)
    fields += FieldLines(conf, *MaskConf::descriptor()->field(i), "");
  std::ranges::replace(fields, '\n', ' ');
  if (!fields.empty()) draft->Line("  masks {{ {}}}  # How the masks are read.", fields);
}

}  // namespace

bool DraftForMasks(Draft* draft) {
  const std::map<SetRole, SourceConf> sets = ChooseMaskedSets(*draft);
  if (!sets.contains(SetRole::kTrain)) return false;
  const SourceConf& train = sets.at(SetRole::kTrain);
  Require(!draft->given.has_pretrained(),
          "{}: init has no job that fine-tunes a model on masks; leave out --pretrained",
          train.labels());
  MaskedListing listing = MaskedListing::Of(train, draft->given.data().masks());
  listing.images.classes = {""};
  listing.images.labels.resize(listing.masks.size());
  const ImageSurvey survey = SurveyImages(listing.images, draft->given.data().image());
  const MaskSurvey masks(listing.masks);
  const MaskChoice choice = At(train.labels(), [&] { return ChooseClasses(masks, draft->given); });
  Require(choice.classes > 1, "{}: the masks have only one class, so there is nothing to learn",
          train.labels());
  draft->starter.format = "images";
  draft->starter.samples = survey.images;
  draft->Say("{} {} images in {}, {} {} wide and {} high", survey.images,
             survey.grey ? "grey" : "colour", JobString(train.path()),
             survey.same_size ? "all" : "typically", survey.width, survey.height);
  draft->Say("{} classes in {}: {}", choice.classes, JobString(train.labels()),
             Describe(choice.conf));
  if (choice.ignored) draft->Say("pixels with the value {} do not count", *choice.ignored);

  draft->Source("train", train.path(), train.labels());
  if (!sets.contains(SetRole::kValidation)) draft->ValidationFraction();
  draft->starter.classes = choice.classes;  // Not before: one image has many of them.
  for (const auto& [role, source] : sets) {
    if (role != SetRole::kValidation && role != SetRole::kTest) continue;
    const char* field = role == SetRole::kTest ? "test" : "validation";
    draft->Source(field, source.path(), source.labels());
    draft->Say("{} images come from {}", field, JobString(source.path()));
  }
  DraftMaskSettings(choice.conf, draft);
  DraftPixels(survey.conf, draft);
  draft->Line(R"(  resize: "stretch"  # Or "pad", which keeps the proportions.)");
  draft->Line("  augment {{ min_area: 0.5 flip: true }}  # Each mask moves with its image.\n}}");
  draft->Say(
      "training images are cropped and mirrored at random; if left and right matter, add --set "
      "data.augment.flip=false");
  const Extent size = UnetSize(survey);
  draft->Line("input_shape: [{}, {}, {}]  # Height and width are multiples of {}.\n",
              survey.grey ? 1 : 3, size.height, size.width, 1U << kUnetDepth);
  DraftUnet(choice.classes, draft);
  draft->Line(R"(loss {{ type: "softmax_cross_entropy"{} }})",
              choice.ignored ? fmt::format(" ignore_label: {}", *choice.ignored) : "");
  constexpr size_t kPixelsOfRun = 200'000'000;  // A few minutes on two cores.
  draft->Line("# The epochs are sized for a CPU. More usually give a better model.");
  draft->Training(0.05, survey.images < 500 ? 8 : 16,
                  std::clamp<size_t>(kPixelsOfRun / (survey.images * size.area()), 3, 60), 0);
  return true;
}

}  // namespace singa
