#include "job/data.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/varying_axes.h"
#include "data/batches.h"
#include "data/mask/coding.h"
#include "io/image_settings.h"
#include "io/inputs.h"
#include "io/table_layout.h"
#include "io/text_layout.h"
#include "job/language.h"
#include "job/net.h"
#include "job/starting_point.h"
#include "job/table.h"
#include "job/targets.h"
#include "model/loss/not_finite.h"
#include "model/loss/pixel_labels.h"
#include "model/loss/reading.h"
#include "model/loss/targets.h"
#include "model/settings.h"
#include "serve/output_kind.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

/// A SourceConf and its path in the job.
struct JobSource {
  std::string field;
  const SourceConf& conf;
};

std::vector<JobSource> SourcesOf(const DataConf& conf) {
  std::vector<JobSource> sources = {{"data.train", conf.train()}};
  if (conf.has_validation()) sources.push_back({"data.validation", conf.validation()});
  if (conf.has_test()) sources.push_back({"data.test", conf.test()});
  return sources;
}

/// The field that is at fault for an error about a source, as far as the message tells.
std::string FieldAtFault(const Job& job, const JobSource& source, std::string_view message) {
  const auto mentions = [&](const std::string& text) {
    return message.find(text) != std::string::npos;
  };
  const std::string& labels = source.conf.labels();
  if (!labels.empty() && message.starts_with(labels)) return source.field + ".labels";
  if (message.starts_with("limit")) return source.field + ".limit";
  if (message.starts_with("unknown format")) return source.field + ".format";
  if (mentions("needs labels")) return source.field;
  if (source.field != "data.train") return source.field + ".path";
  if (mentions("validation_fraction")) return "data.validation_fraction";
  // Once the training samples have fitted it, the shape is right.
  const Shape given = GivenInputShape(job);
  return !given.empty() && mentions(ToString(given)) ? "input_shape" : "data.train.path";
}

template <class Work>
auto AtSource(const Job& job, const JobSource& source, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    return job.At(FieldAtFault(job, source, error.what()), []() -> decltype(work()) { throw; });
  }
}

/// Rejects a setting for a kind of data that the job does not have. Gives the training set's kind.
DataFormat CheckFormats(const Job& job) {
  const DataConf& conf = job.conf().data();
  std::vector<DataFormat> formats;
  for (const JobSource& source : SourcesOf(conf)) {
    job.Require(source.field, !source.conf.path().empty(),
                "{} needs a path: the file or folder of samples", source.field);
    formats.push_back(
        AtSource(job, source, [&] { return FormatOf(source.conf, conf.has_text()); }));
    job.Require(source.field, conf.has_text() == (formats.back() == DataFormat::kText), "{}",
                conf.has_text()
                    ? fmt::format("data.text is for text, but this is {}", Describe(formats.back()))
                    : "text needs its settings; add data.text { context: 64 }");
  }
  const auto require = [&](const char* field, bool set, DataFormat format) {
    job.Require(fmt::format("data.{}", field), !set || formats[0] == format,
                "{} is for {}, but the training data is {}; leave it out", field, Describe(format),
                Describe(formats[0]));
  };
  // The model keeps these from its training set, and reads all other sets by them.
  require("target", conf.has_target(), DataFormat::kTable);
  require("targets", !conf.targets().empty(), DataFormat::kTable);
  require("ignore_column", !conf.ignore_column().empty(), DataFormat::kTable);
  require("table", conf.has_table(), DataFormat::kTable);
  require("libsvm", conf.has_libsvm(), DataFormat::kLibsvm);
  // A model that was trained on arrays resizes the images that it is given later.
  require("resize", conf.has_resize() && formats[0] != DataFormat::kArray, DataFormat::kImages);
  require("image", conf.has_image() && formats[0] != DataFormat::kArray, DataFormat::kImages);
  job.Require(
      "data.masks",
      !conf.has_masks() || (formats[0] == DataFormat::kImages && !conf.train().labels().empty()),
      "masks is for a folder of images whose labels are a folder of masks; leave it out");
  if (std::ranges::count(formats, DataFormat::kImages) == 0) {
    require("skip_bad_images", conf.has_skip_bad_images(), DataFormat::kImages);
    require("cache_mib", conf.has_cache_mib(), DataFormat::kImages);
  }
  return formats[0];
}

/// Whether the samples have masks that the net's loss would not take pixel by pixel, but must.
bool NeedsPerPixel(const JobConf& job, const FittedData& data, const Net& net) {
  const LossType* loss = TypeOf(net.loss().get());
  if (loss == nullptr || PredictsPixels(net)) return false;
  if (data.info.has_masks()) return true;
  const Tensor& targets = data.samples.targets();
  const Shape scores = WithBatch(kVaries, net.output_shape());
  if (LabelsPixels(*loss, net.loss()->conf(), scores, targets.shape())) return true;
  // A sum over the outputs knows no classes to name or to weigh.
  const bool needs_classes = job.loss().balanced() || data.info.class_name_size() == 2;
  return needs_classes && IsBinaryMask(*loss, net.output_shape()) &&
         FitsGrid(scores, targets.shape()) && Sum((targets != 0) * (targets != 1)) == 0;
}

void SettlePixelLoss(const Job& job, const FittedData& data, Net* net) {
  if (!NeedsPerPixel(job.conf(), data, *net)) return;
  LossConf conf = net->loss()->conf();
  conf.set_per_pixel(true);
  net->Compile(net->optimizer(), CreateLoss(conf));
}

/// Says which layer to change, before a label is found to be out of range.
void RequireOutputs(const Job& job, const ModelInfo& info, const Net& net) {
  const std::string last = fmt::format("layer[{}]", job.conf().layer_size() - 1);
  const size_t outputs = ScoreCount(net);
  job.Require(
      last,
      !ContinuesText(info) ||
          (PredictsTokens(net) && Matches({info.text().context()}, {net.output_shape()[0]}) &&
           std::cmp_greater_equal(outputs, VocabularySize(info.text()))),
      "text needs a score for each of the {} tokens at each position, but the net's output "
      "is {}; end it with a dense layer that has `axis: -1`",
      VocabularySize(info.text()), net.output_shape());
  const bool constant = outputs == 1 && FinalLayerType(net) == "softmax";
  job.Require(last, !constant,
              "the net ends in a softmax over one output, which is always 1; remove that layer, or "
              "give it one output for each class");
  const LossType* built_in = TypeOf(net.loss().get());
  if (built_in == nullptr) return;
  const LossType& loss = *built_in;
  job.Require(last, outputs > 1 || !loss.outputs_are_classes(),
              "the net has one output, but {} needs one for each class; for two classes set "
              "num_output to 2, or use the loss sigmoid_cross_entropy",
              loss.name);
  const size_t targets = info.target_name_size();
  job.Require(last, targets == 0 || outputs == targets,
              "the net has {0} outputs, but there are {1} targets; set the last layer's num_output "
              "to {1}",
              outputs, targets);
  // Samples in memory bring their targets apart from their columns.
  const bool one_target =
      (info.has_table() && targets == 0 && job.conf().data().has_train()) || info.has_libsvm();
  const size_t needed = QuantileCount(net.loss()->conf());
  job.Require("loss.quantile", needed == 1 || targets == 0,
              "several quantiles are for one target, but the table has {}; give one quantile",
              targets);
  job.Require(last,
              outputs == needed || (!one_target && needed == 1) || loss.reads != LossType::kValues,
              "the net has {} outputs, but a regression on {} needs {}; set the last "
              "layer's num_output",
              outputs, needed == 1 ? "one target" : "these quantiles", needed);
  const size_t told_apart = std::max<size_t>(outputs, 2);  // One output serves two classes.
  const size_t coded = CodedClasses(info.masks());
  job.Require(last, coded == 0 || !PredictsPixels(net) || coded == told_apart,
              "there are {}, but the net's output is {}; set the last layer's num_output to {}",
              Describe(info.masks()), net.output_shape(), coded);
  const size_t classes = info.class_name_size();
  job.Require("pretrained",
              !job.conf().layer().empty() || !job.conf().has_pretrained() || classes == 0 ||
                  classes == told_apart,
              "the data has {0} classes, but the model's own output is {1}; give it a new head, "
              "with layer {{ type: \"dense\" dense_conf {{ num_output: {0} }} }}",
              classes, net.output_shape());
  job.Require("data.class_name", classes == 0 || outputs > 1 || loss.reads != LossType::kValues,
              "class_name has no effect on a regression; remove it");
  job.Require(job.conf().data().class_name().empty() ? last : "data.class_name",
              classes == 0 || classes == told_apart,
              "there are {0} class names, but the net's output {1} has {2} classes; set the last "
              "layer's num_output to {0}",
              classes, net.output_shape(), told_apart);
}

void ChoosePreprocessing(const DataConf& conf, const Dataset& train, const Net& net,
                         ModelInfo* info) {
  // Ids have no scale, and columns that come and go have none of their own.
  const std::vector<Shape> shapes = net.input_shapes();
  const bool scalable = std::ranges::all_of(net.input_types(), IsFloating) && !info->has_text() &&
                        (shapes.size() > 1 ? std::ranges::none_of(shapes, Varies)
                                           : shapes[0][ChannelAxis(shapes[0])] != kVaries);
  if (!scalable && !conf.has_normalize() && conf.mean().empty()) {
    info->mutable_preprocessing()->Clear();
  } else if (auto stated = StatedPreprocessing(conf, train.sample_shape())) {
    *info->mutable_preprocessing() = std::move(*stated);
    CheckUnits(conf, train);
  } else if (!info->has_preprocessing()) {
    *info->mutable_preprocessing() = train.FitStandardization();
  }
}

void WarnOfBlackBorders(const AugmentConf& conf, const Preprocessing& scaling) {
  constexpr double kFarDeviations = 10;
  if (conf.pad() == 0) return;
  for (int c = 0; c < std::min(scaling.mean_size(), scaling.std_size()); ++c) {
    // A deviation of 1 is that of a job that only takes off a mean.
    const double distance = std::abs(scaling.mean(c)) / scaling.std(c);
    if (scaling.std(c) == 1 || distance <= kFarDeviations) continue;
    return Warn(fmt::format(
        "data.augment.pad adds zeros, which lie {:.0f} deviations from the images' mean and drown "
        "their differences; set it to 0, and data.augment.min_area to 0.8 in its place",
        distance));
  }
}

/// Each class that occurs weighs the same in all, and a sample weighs 1 on average.
void BalanceClasses(const Dataset& train, Net* net) {
  LossConf conf = net->loss()->conf();
  std::vector<double> counts(std::max<size_t>(ScoreCount(*net), 2));
  double total = 0;
  const auto add = [&](const std::vector<double>& labels) {
    for (const double label : labels) {
      if (label == IgnoredLabel(conf) || label == kUnlabelled) continue;
      ++counts.at(std::lround(label));
      ++total;
    }
  };
  if (PredictsTokens(*net) || PredictsPixels(*net)) {
    for (size_t i = 0; i < train.size(); ++i) add(train.ReadTargets(i, i + 1).ToVector<double>());
  } else {
    add(ClassesOf(train.targets()));
  }
  const auto present =
      static_cast<double>(std::ranges::count_if(counts, [](double n) { return n > 0; }));
  for (const double count : counts)
    conf.add_class_weight(count > 0 ? total / (present * count) : 1);
  net->Compile(net->optimizer(), CreateLoss(conf));
}

FitRequest FitRequestOf(const Job& job, const DataConf& data, Group& group) {
  const JobConf& conf = job.conf();
  FitRequest request = {data,
                        {conf.input().begin(), conf.input().end()},
                        !PredictsValues(job),
                        conf.seed(),
                        &group,
                        conf.threads()};
  request.ignored = IgnoredLabel(conf.loss());
  if (!conf.input_shape().empty())
    *request.inputs.emplace_back().mutable_shape() = conf.input_shape();
  return request;
}

FittedData FitForBase(const Job& job, const PretrainedModel& base, DataFormat format,
                      Group& group) {
  const bool of_text = base.info.has_text();
  job.Require("data.train",
              of_text || format == DataFormat::kImages || format == DataFormat::kArray,
              "the pretrained model reads images or arrays, but this is {}", Describe(format));
  const DataConf conf = DataSettingsFor(job, base);
  FitRequest request = FitRequestOf(job, conf, group);
  TextLayout text = base.info.text();
  if (conf.text().has_end_token()) text.set_end_token(conf.text().end_token());
  request.vocabulary = &text;
  if (request.inputs.empty() && !of_text) request.inputs = {base.net.input(0)};
  FittedData fitted = AtSource(job, SourcesOf(conf)[0], [&] { return FitData(request, format); });
  Inherit(job, base, &fitted.info);
  return fitted;
}

}  // namespace

void CheckDataSettings(const Job& job) {
  const DataConf& conf = job.conf().data();
  job.At("data", [&] { RequireFinite(conf); });

  const double fraction = conf.validation_fraction();
  job.Require("data.validation_fraction", 0 <= fraction && fraction < 1,
              "validation_fraction must be in [0, 1), such as 0.1 for a tenth; got {}", fraction);
  job.Require("data.validation_fraction", fraction == 0 || !conf.has_validation(),
              "validation_fraction and validation both give the validation samples; keep one");

  const std::string normalize = ToLower(conf.normalize());
  job.Require("data.normalize",
              normalize == "standard" || normalize == "none" || normalize == "imagenet",
              R"(normalize is "standard", "none" or "imagenet", not "{}")", conf.normalize());
  job.Require(conf.mean().empty() ? "data.std" : "data.mean",
              conf.mean().empty() == conf.std().empty(),
              "mean and std go together; set both or neither");
  job.Require("data.normalize", normalize == "standard" || conf.mean().empty(),
              R"(mean and std have no effect with normalize "{}"; remove them, or it)", normalize);
  for (const double deviation : conf.std()) {
    job.Require("data.std", deviation > 0, "std must be above 0, got {}", deviation);
  }
  job.At("data.resize", [&] { RequireResize(conf.resize()); });
  job.At("data.image", [&] { RequireImageConf(conf.image()); });
  job.At("data.masks", [&] { RequireMaskConf(conf.masks()); });
}

FittedData LoadTrainingSet(const Job& job, Group& group, const std::optional<ModelInfo>& resumed,
                           const Base& base) {
  job.Require("data.train", job.conf().data().has_train(),
              "the job has no training data; add data {{ train {{ path: \"FILE or FOLDER\" }} }}");
  const DataFormat format = CheckFormats(job);
  if (base) return FitForBase(job, *base, format, group);
  FitRequest request = FitRequestOf(job, job.conf().data(), group);
  const JobSource source = SourcesOf(request.conf)[0];
  if (format == DataFormat::kText) {
    const std::optional<TextLayout> known = resumed ? resumed->text() : GivenVocabulary(job);
    if (known) request.vocabulary = &*known;
    return AtSource(job, source, [&] { return FitData(request, format); });
  }
  const std::optional<ModelInfo> inherited =
      resumed || format != DataFormat::kTable ? resumed : InheritedTable(job);
  return AtSource(job, source, [&]() -> FittedData {
    if (!inherited) return FitData(request, format);
    std::vector<std::string> description = {
        fmt::format("columns and classes are those of {}",
                    resumed ? "the checkpoint" : job.conf().init_from())};
    const Dataset samples =
        ReadTable({source.conf, *inherited, Net(Shape{SampleWidth(inherited->table())}), true,
                   request.conf, &description});
    return {samples, request.Split(samples.targets()), *inherited, description};
  });
}

JobData PrepareData(const Job& job, FittedData fitted, Net* net, Group& group) {
  const DataConf& conf = job.conf().data();
  SettlePixelLoss(job, fitted, net);
  RequireSuitsTable(job, fitted.info, *net);
  RequireOutputs(job, fitted.info, *net);
  const Dataset all =
      AtSource(job, {"data.train", conf.train()}, [&] { return fitted.samples.For(*net); });
  job.Require("monitor", ToLower(job.conf().monitor()) != "iou" || PredictsMasks(*net),
              R"(only a segmentation has an iou to monitor; use "accuracy" or "loss")");
  JobData data = {all.Subset(fitted.split.train),
                  {},
                  {},
                  std::move(fitted.info),
                  std::move(fitted.description)};
  RecordOutputKind(*net, all.targets(), &data.info);
  if (!fitted.split.validation.empty()) data.validation = all.Subset(fitted.split.validation);
  job.At("data.augment", [&] { return ChangesFor(conf.augment(), data.train, data.info, *net); });
  ChooseTargetScaling(job, *net, &data);
  job.At("data", [&] {
    ChoosePreprocessing(conf, data.train, *net, &data.info);
    RequireSuits(data.info, *net);
  });
  FitBins(data.train, data.info, net);
  WarnOfBlackBorders(conf.augment(), data.info.preprocessing());

  const auto load = [&](const JobSource& source) {
    return AtSource(job, source, [&] {
      return ReadData({source.conf, data.info, *net, true, conf, &data.description, &group,
                       job.conf().threads()});
    });
  };
  if (conf.has_validation()) data.validation = load({"data.validation", conf.validation()});
  if (conf.has_test()) data.test = load({"data.test", conf.test()});

  // A loss judges the net's output and the targets when it meets them, so let it meet one sample.
  job.At("loss", [&] {
    if (job.conf().loss().balanced()) BalanceClasses(data.train, net);
    std::vector<Tensor> sample = data.train.Read(0, 1);
    if (sample.size() == 1) sample[0] = Preprocessor(data.info.preprocessing(), *net)(sample[0]);
    try {
      net->Evaluate(sample, data.train.ReadTargets(0, 1));
    } catch (const NotFiniteError&) {
      return;  // The weights may yet be replaced, and training reports a loss that is not finite.
    }
  });
  return data;
}

}  // namespace singa
