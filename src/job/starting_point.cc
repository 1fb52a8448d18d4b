#include "job/starting_point.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <utility>

#include "data/mask/coding.h"
#include "data/standardizer.h"
#include "data/table/uses.h"
#include "data/table/vocabulary.h"
#include "io/image_settings.h"
#include "io/init_from.h"
#include "io/inputs.h"
#include "io/model_layout.h"
#include "io/table_layout.h"
#include "job/net.h"
#include "job/table.h"
#include "job/text.h"
#include "model/settings.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

// Of red, green and blue, from 0 to 1.
constexpr std::array kImageNetMean = {0.485, 0.456, 0.406};
constexpr std::array kImageNetStd = {0.229, 0.224, 0.225};

bool SameName(const std::string& a, const std::string& b) {
  return Vocabulary(std::array{a}).Find(b).has_value();
}

// Whether the values of a sample mean the same to both.
bool SameColumns(const ModelInfo& a, const ModelInfo& b) {
  // A net that was fitted on a DataFrame has only named the values of an array.
  const auto only_named = [](const auto& column) {
    return !column.has_fill() && column.category().empty();
  };
  if (!b.has_table()) return std::ranges::all_of(a.table().column(), only_named);
  return std::ranges::equal(
      a.table().column(), b.table().column(), [](const auto& x, const auto& y) {
        return SameName(x.name(), y.name()) && x.missing_flag() == y.missing_flag() &&
               ColumnWidth(x) == ColumnWidth(y) && std::ranges::equal(x.word(), y.word()) &&
               std::ranges::equal(x.category(), y.category());
      });
}

// An input that their model ignored, since it never varied, keeps our scaling, so that it is
// learnt.
void InheritScaling(const Preprocessing& theirs, Preprocessing* ours) {
  const Preprocessing fitted = std::exchange(*ours, theirs);
  if (fitted.std_size() != theirs.std_size() || fitted.mean_size() != theirs.mean_size()) return;
  for (int i = 0; i < std::min(theirs.mean_size(), theirs.std_size()); ++i) {
    if (theirs.std(i) != kDeviationOfConstant) continue;
    ours->set_mean(i, fitted.mean(i));
    ours->set_std(i, fitted.std(i));
  }
}

// What the last layer has learnt only keeps its meaning if all of the net was loaded.
void InheritOutputs(const Job& job, const ModelInfo& theirs, ModelInfo* info) {
  const std::string& path = job.conf().init_from();
  if (info->class_name().empty() && !HasTargetScaling(*info))
    *info->mutable_class_name() = theirs.class_name();
  if (!theirs.class_name().empty() &&
      !std::ranges::equal(theirs.class_name(), info->class_name())) {
    Warn(
        fmt::format("{} learnt other classes than this data has, or in another order; rename the "
                    "last layer to start it afresh",
                    path));
  }
  if (theirs.has_masks() && info->has_masks() && !theirs.masks().colour().empty() &&
      Describe(theirs.masks()) != Describe(info->masks())) {
    Warn(fmt::format(
        "{} learnt from {}, but these are {}; check that the classes are the same, in that order",
        path, Describe(theirs.masks()), Describe(info->masks())));
  }
  const bool other_target =
      theirs.has_table() &&
      !std::ranges::equal(TargetNames(theirs.table()), TargetNames(info->table()), SameName);
  if (!other_target) InheritTargetScaling(job, theirs, info);
}

// Whether the job's last convolution takes over that of the model at `path`, and so its classes.
bool KeepsPixelClasses(const JobConf& job, const std::string& path) {
  const auto last = [](const auto& layers) {
    const auto found =
        std::find_if(layers.rbegin(), layers.rend(), std::mem_fn(&LayerConf::has_convolution_conf));
    return found == layers.rend() ? LayerConf() : *found;
  };
  const Safetensors file(ByteSource::Open(path));
  const LayerConf theirs = last(FromMetadata<NetConf>(file, "net").value_or(NetConf()).layer());
  const LayerConf ours = last(job.layer());
  return (!ours.has_name() || ours.name() == theirs.name()) &&
         ours.convolution_conf().num_output() == theirs.convolution_conf().num_output();
}

}  // namespace

void InheritTargetScaling(const Job& job, const ModelInfo& theirs, ModelInfo* info) {
  // Arrays are not scaled unasked, except to go on from a model that was trained on them so.
  const bool goes_on = ScalesTargets(theirs) && !theirs.has_table() && !theirs.has_libsvm() &&
                       !job.conf().data().has_scale_targets() && PredictsValues(job);
  // A model that states no scaling gives the target's units.
  if (HasTargetScaling(*info) || goes_on) TargetScaling::Of(theirs).StoreIn(info);
}

MaskConf InheritedMasks(MaskConf theirs, const MaskConf& own) {
  theirs.clear_suffix();
  theirs.clear_skip_missing();
  const bool other = CodedClasses(own) > 0
                         ? Describe(own) != Describe(theirs)
                         : !own.ignore_colour().empty() && theirs.colour().empty();
  return other ? own : Overlay(theirs, own);
}

std::optional<Preprocessing> StatedPreprocessing(const DataConf& conf, const Shape& sample) {
  const std::string kind = ToLower(conf.normalize());
  if (kind == "standard" && conf.mean().empty()) return std::nullopt;
  Preprocessing stated;
  *stated.mutable_mean() = conf.mean();
  *stated.mutable_std() = conf.std();
  if (kind != "imagenet") return stated;
  Require(sample.size() == 3 && sample[0] == 3,
          "normalize \"imagenet\" is for colour images [3, H, W], but the input is {}", sample);
  const bool bgr = PixelFormat::Of(conf.image()).bgr;
  for (size_t i = 0; i < 3; ++i) {
    const size_t c = bgr ? 2 - i : i;
    stated.add_mean(255 * kImageNetMean[c]);
    stated.add_std(255 * kImageNetStd[c]);
  }
  return stated;
}

void CheckUnits(const DataConf& conf, const Dataset& samples) {
  const bool imagenet = ToLower(conf.normalize()) == "imagenet";
  const auto below_one = [](const auto& values) {
    return !values.empty() && std::ranges::max(values) < 1;
  };
  if (!imagenet && !(below_one(conf.mean()) && below_one(conf.std()))) return;
  const Dataset some = samples.Spread(8);
  const Tensor x = some.Read(0, some.size()).at(0);
  const bool bytes = x.data_type() == kUChar;
  if (!imagenet && bytes) {
    Warn(
        "mean and std are below 1, but they apply to the raw values, and these 8-bit samples run "
        "to 255; multiply both by 255");
  } else if (imagenet && !bytes && Reduce(ReduceOp::kMax, x.AsType(kFloat64)).Item() <= 1) {
    Warn(
        "normalize \"imagenet\" is for values from 0 to 255, but these samples seem to end at 1; "
        "give mean and std in their units");
  }
}

void WarnOfGaps(const InitReport& report, const std::string& source) {
  for (const auto& [name, reason] : report.skipped)
    Warn(fmt::format("{}: skipped {}: {}", source, name, reason));
  if (!report.unchanged.empty()) {
    Warn(fmt::format("{} gave no values for {}, which start afresh", source,
                     fmt::join(report.unchanged, ", ")));
  }
}

std::optional<ModelInfo> InheritedTable(const Job& job) {
  const DataConf& conf = job.conf().data();
  const Shape shape = GivenInputShape(job);
  const std::string normalize = ToLower(conf.normalize());
  const bool fits_anew = conf.has_table() || !conf.ignore_column().empty() ||
                         !conf.class_name().empty() || normalize == "imagenet" ||
                         (conf.has_normalize() && normalize == "standard");
  const bool by_shape = !shape.empty() && NamesTargets(conf) && !fits_anew;
  const bool by_ids = StartsWithColumns(job.conf());
  if (job.conf().init_from().empty() || (!by_shape && !by_ids)) return std::nullopt;

  std::vector<std::string> targets(conf.targets().begin(), conf.targets().end());
  if (conf.has_target()) targets.push_back(conf.target());
  return job.At("init_from", [&] {
    std::optional<ModelInfo> info = ReadModelInfo(job.conf().init_from());
    const bool same = info && info->has_table() &&
                      PredictsValues(job) == info->class_name().empty() &&
                      std::ranges::equal(TargetNames(info->table()), targets, SameName) &&
                      ((by_ids && HasIds(info->table())) ||
                       (by_shape && SampleWidth(info->table()) == Product(shape)));
    return same ? info : std::nullopt;
  });
}

Job WithInheritedImage(Job job) {
  const std::string path = job.conf().init_from();
  if (!path.empty()) job.At("init_from", [&] { RequireNoSnapshot(path); });
  std::error_code left_to_the_reader;  // For a resumed run the file may be gone.
  if (!std::filesystem::is_regular_file(path, left_to_the_reader)) return job;
  const std::optional<ModelInfo> info = job.At("init_from", [&] { return ReadModelInfo(path); });
  const Shape shape = GivenInputShape(job);
  const bool images =
      std::filesystem::is_directory(job.conf().data().train().path(), left_to_the_reader) ||
      (shape.size() == 3 && (shape[0] == 1 || shape[0] == 3) &&
       !job.conf().data().train().labels().empty());
  if (!info || !images) return job;
  const SourceConf train = job.conf().data().train();
  if (info->has_masks() && std::filesystem::is_directory(train.labels(), left_to_the_reader) &&
      job.At("init_from", [&] { return KeepsPixelClasses(job.conf(), path); })) {
    const std::string masks = OneLine(InheritedMasks(info->masks(), job.conf().data().masks()));
    if (!masks.empty()) job.Set("data.masks={" + masks + "}");
  }
  const ImageConf& theirs = info->image();
  job.At("init_from", [&] { PixelFormat::Of(theirs); });
  const ImageConf own = job.conf().data().image();
  if (theirs.has_background() && !own.has_background())
    job.Set("data.image.background=" + theirs.background());
  if (theirs.has_bits() && !own.has_bits())
    job.Set(fmt::format("data.image.bits={}", theirs.bits()));
  if (theirs.has_channels() && !own.has_channels())
    job.Set("data.image.channels=" + theirs.channels());
  return job;
}

std::optional<InitReport> LoadStartingWeights(const Job& job, Net* net, ModelInfo* info) {
  const std::string& path = job.conf().init_from();
  if (path.empty()) return std::nullopt;
  InitReport report = job.At("init_from", [&] { return InitFrom(path, net); });
  WarnOfGaps(report, "init_from");
  const ModelInfo theirs = report.info.value_or(ModelInfo());
  if (report.unchanged.empty() && report.skipped.empty()) InheritOutputs(job, theirs, info);

  const DataConf& conf = job.conf().data();
  if (theirs.has_table() && info->has_table() && !SameColumns(theirs, *info)) {
    Warn(
        fmt::format("{} was trained on other columns or categories, or in another order, so its "
                    "first layer's weights meet other inputs here",
                    path));
    return report;
  }
  const bool takes_ids = !std::ranges::all_of(net->input_types(), IsFloating) || info->has_text();
  if (conf.has_normalize() || !conf.mean().empty() || info->has_libsvm() || takes_ids)
    return report;
  if (theirs.has_preprocessing() && SameColumns(theirs, *info) &&
      Suits(theirs.preprocessing(), net->input_shape())) {
    InheritScaling(theirs.preprocessing(), info->mutable_preprocessing());
  } else {
    Warn(fmt::format(
        "{} {}, so the inputs are standardised on this data, which its weights may not expect; set "
        "data.normalize (\"imagenet\", \"none\" or \"standard\"), or data.mean and data.std",
        path,
        theirs.has_preprocessing() ? "was trained on another kind of input"
                                   : "states no normalisation"));
  }
  return report;
}

}  // namespace singa
