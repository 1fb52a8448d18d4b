#include "job/net.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/device/dry_device.h"
#include "core/varying_axes.h"
#include "data/table/values.h"
#include "io/text_layout.h"
#include "job/data.h"
#include "job/language.h"
#include "job/table.h"
#include "model/loss/loss_types.h"
#include "model/loss/metric_types.h"
#include "model/net/footprint.h"
#include "model/settings.h"
#include "singa-like/core/log.h"
#include "singa-like/core/platform.h"
#include "singa-like/model/schedule.h"

namespace singa {
namespace {

struct PrecisionWord {
  std::string_view word;
  DataType type;
  Precision precision;
};

const PrecisionWord& FindPrecision(const Job& job) {
  static constexpr std::array<PrecisionWord, 4> kWords = {{
      {"float32", kFloat32, Precision::kStrict},
      {"float64", kFloat64, Precision::kStrict},
      {"tf32", kFloat32, Precision::kTf32},
      {"bfloat16", kFloat32, Precision::kBfloat16},
  }};
  const std::string& given = job.conf().precision();
  const auto* found = std::ranges::find(kWords, ToLower(given), &PrecisionWord::word);
  job.Require("precision", found != kWords.end(),
              "precision is float32, float64, tf32 or bfloat16, not \"{}\"", given);
  return *found;
}

NetConf InputsOf(const Job& job) {
  NetConf inputs;
  *inputs.mutable_input() = job.conf().input();
  return inputs;
}

/// What a job's net takes from its data.
struct DataSizes {
  Shape input_shape;
  size_t vocabulary = 0;  ///< Of a text.
  Base base = nullptr;
  /// The settings of a first layer "columns", for a table.
  std::optional<ColumnsConf> columns = {};
};

DataSizes SizesOf(const Job& job, const FittedData& data) {
  const Shape given = GivenInputShape(job);
  DataSizes sizes = {given.empty() ? data.samples.sample_shape() : given,
                     VocabularySize(data.info.text())};
  if (data.info.has_table() && StartsWithColumns(job.conf()))
    DescribeColumns(data, &sizes.columns.emplace(job.conf().layer(0).columns_conf()));
  return sizes;
}

LayerConf LayerFor(const JobConf& conf, int index, const DataSizes& sizes) {
  if (sizes.vocabulary > 0) return LayerForVocabulary(conf, index, sizes.vocabulary);
  LayerConf layer = conf.layer(index);
  if (index == 0 && sizes.columns) *layer.mutable_columns_conf() = *sizes.columns;
  return layer;
}

Net WithLayers(const Job& job, const DataSizes& sizes, const NetOptions& options) {
  const JobConf& conf = job.conf();
  Net net = sizes.base ? NetOfBase(job, *sizes.base, sizes.input_shape, options)
                       : job.At("input_shape", [&] {
                           return conf.input().empty() ? Net(sizes.input_shape, options)
                                                       : Net(InputsOf(job), options);
                         });
  for (int i = 0; i < conf.layer_size(); ++i) {
    job.At(fmt::format("layer[{}]", i), [&] { net.Add(LayerFor(conf, i, sizes)); });
  }
  for (int i = 0; i < conf.freeze_size(); ++i) {
    job.At("freeze", [&] {
      if (sizes.base && conf.freeze(i) == "pretrained") return FreezeBase(*sizes.base, &net);
      net.Freeze(conf.freeze(i));
    });
  }
  return net;
}

/// Such a layer is most often a mistake in another's `input`.
void WarnOfUnreadLayers(const NetConf& conf) {
  std::set<std::string> read;
  for (int i = 1; i < conf.layer_size(); ++i) {
    if (conf.layer(i).input().empty()) read.insert(conf.layer(i - 1).name());
    for (const std::string& input : conf.layer(i).input())
      read.insert({input, input.substr(0, input.rfind(':'))});
  }
  for (int i = 0; i + 1 < conf.layer_size(); ++i) {
    // An identity only gives a value a further name, as importers do.
    if (read.contains(conf.layer(i).name()) || ToLower(conf.layer(i).type()) == "identity")
      continue;
    Warn(fmt::format(R"(no layer reads "{}", so it has no effect on the net's output)",
                     conf.layer(i).name()));
  }
}

Net Compiled(const Job& job, Net net) {
  const JobConf& conf = job.conf();
  const auto optimizer = job.At("optimizer", [&] { return CreateOptimizer(conf.optimizer()); });
  LossConf loss = conf.loss();
  loss.clear_balanced();  // The weights follow when the data is known.
  job.At("loss", [&] { net.Compile(optimizer, CreateLoss(loss)); });
  const LossType& type = FindLoss(loss.type());
  if (net.layers().back()->layer_type() == "softmax" && type.reads == LossType::kClassLogits) {
    Warn(fmt::format(
        "the net ends in softmax, and {} takes a softmax again; remove the layer, or use the loss "
        "cross_entropy",
        type.name));
  }
  WarnOfUnreadLayers(net.conf());
  net.set_accumulate(conf.accumulate());
  return net;
}

/// Checks the settings, and reads the data only if a size comes from there.
DataSizes CheckedSizes(const Job& job) {
  CheckSettings(job);
  const Shape given = GivenInputShape(job);
  if (const Base base = OpenBase(job)) return {given, 0, base};
  job.Require("input_shape", !given.empty() || job.conf().data().has_train(),
              "the job needs an input_shape, such as [1, 28, 28], or data to take it from");
  const bool reads_columns = StartsWithColumns(job.conf()) && job.conf().data().has_train();
  if (!given.empty() && !job.conf().data().has_text() && !reads_columns) return {given};
  return SizesOf(job, LoadTrainingSet(job));
}

Net BuildNet(const Job& job, const DataSizes& sizes) {
  const NetOptions options = OpenJobDevice(job);
  if (CanSketch(job.conf().layer())) {
    const Net sketch = WithLayers(job, sizes, {NewDryDevice(), options.data_type});
    job.At("layer", [&] { RequireRoomForParams(sketch, *options.device); });
  }
  return Compiled(job, WithLayers(job, sizes, options));
}

}  // namespace

NetOptions OpenJobDevice(const Job& job) {
  const JobConf& conf = job.conf();
  const PrecisionWord& word = FindPrecision(job);
  const auto open = [&](Precision precision) {
    return Platform::CreateDevice(conf.device(), {.threads = static_cast<int>(conf.threads()),
                                                  .precision = precision,
                                                  .winograd = conf.winograd()});
  };
  // In two steps, to tell a missing device from one that lacks the precision.
  auto device = job.At("device", [&] { return open(Precision::kStrict); });
  if (word.precision != Precision::kStrict) {
    device = job.At("precision", [&] { return open(word.precision); });
  }
  return {.device = device, .data_type = word.type, .seed = conf.seed()};
}

void CheckRunSettings(const Job& job) {
  const JobConf& conf = job.conf();
  job.Require("epochs", conf.epochs() > 0 && conf.epochs() <= INT_MAX,
              "epochs must be from 1 to {}, got {}", INT_MAX, conf.epochs());
  job.Require("batch_size", conf.batch_size() > 0, "batch_size must be above 0");
  job.Require("accumulate", conf.accumulate() > 0 && conf.accumulate() <= conf.batch_size(),
              "accumulate splits each batch, so it must be from 1 to the batch_size {}, got {}",
              conf.batch_size(), conf.accumulate());
  job.At("schedule", [&] { return Schedule(conf.schedule(), conf.epochs(), 1); });
  CheckDataSettings(job);
  const std::string keep = ToLower(conf.keep());
  job.Require("keep", keep == "best" || keep == "last", R"(keep is "best" or "last", not "{}")",
              conf.keep());
  const std::string monitor = ToLower(conf.monitor());
  job.Require(
      "monitor", !conf.has_monitor() || (FindMetric(monitor) != nullptr && monitor != "perplexity"),
      R"(monitor is "loss", "accuracy", "auc", "f1", "iou", "rmse", "mae" or "r2", not "{}")",
      conf.monitor());
  job.Require("monitor", monitor != "accuracy" || !PredictsValues(job),
              R"(a regression has no accuracy to monitor; use "loss")");
  const bool validates = conf.data().has_validation() || conf.data().validation_fraction() > 0;
  const auto require_validation = [&](const char* field, bool set) {
    job.Require(field, !set || validates,
                "{} needs validation data; set data.validation_fraction or data.validation", field);
  };
  require_validation("keep", conf.has_keep() && keep == "best");
  require_validation("monitor", conf.has_monitor());
  require_validation("early_stopping", conf.early_stopping() > 0);
  const bool plateau = ToLower(conf.schedule().type()) == "plateau";
  job.Require("schedule", !plateau || validates,
              "a plateau schedule needs validation data; set data.validation_fraction or "
              "data.validation");
  job.Require("early_stopping",
              !plateau || conf.early_stopping() == 0 ||
                  conf.early_stopping() - 1 > conf.schedule().patience(),
              "early_stopping {} ends the run before a plateau schedule with patience {} can lower "
              "the learning rate; make it at least 2 more than the patience",
              conf.early_stopping(), conf.schedule().patience());
  job.Require("average_weights", 0 <= conf.average_weights() && conf.average_weights() < 1,
              "average_weights is a decay in [0, 1), such as 0.999; got {}",
              conf.average_weights());
  job.Require("monitor",
              !conf.has_monitor() || keep == "best" || conf.early_stopping() > 0 || plateau,
              R"(monitor has no effect with keep "last" and no early_stopping; remove it)");
  job.Require("checkpoint_minutes",
              std::isfinite(conf.checkpoint_minutes()) && conf.checkpoint_minutes() >= 0,
              "checkpoint_minutes must be 0 or more, got {}", conf.checkpoint_minutes());
  job.Require("loss.balanced", !conf.loss().balanced() || conf.loss().class_weight().empty(),
              "balanced and class_weight both give the classes' weights; keep one");
  job.Require("loss.balanced", !conf.loss().balanced() || !PredictsValues(job),
              "balanced needs classes, which a regression has not");
}

void CheckSettings(const Job& job) {
  const JobConf& conf = job.conf();
  job.Require("layer", conf.layer_size() > 0 || conf.has_pretrained(),
              "the job has no layers; add some, such as "
              "layer {{ type: \"dense\" dense_conf {{ num_output: 10 }} }}");
  job.At("layer", [&] { RequireLayerCount(conf.layer_size()); });
  job.Require("threads",
              !conf.has_threads() || (conf.threads() > 0 && conf.threads() <= kMaxJobThreads),
              "threads must be from 1 to {}, got {}; leave it out to use all cores", kMaxJobThreads,
              conf.threads());
  job.Require("input_shape", conf.input_shape().empty() || conf.input().empty(),
              "input_shape and input both give the net's input; keep one");
  const Shape shape = GivenInputShape(job);
  job.At("input_shape", [&] {
    Require(shape.size() < kMaxRank && Product(WithVarying(shape, 1)) > 0,
            "input_shape takes up to {} sizes above 0, got {}", kMaxRank - 1, shape);
  });
  FindPrecision(job);
  CheckPretrainedSettings(job);
  CheckRunSettings(job);
  if (conf.data().has_text()) CheckTextSettings(job);
}

bool PredictsValues(const Job& job) {
  return job.At("loss",
                [&] { return FindLoss(job.conf().loss().type()).reads == LossType::kValues; });
}

Shape GivenInputShape(const Job& job) {
  if (!job.conf().input().empty())
    return job.At("input", [&] { return Net(InputsOf(job)).input_shape(); });
  return {job.conf().input_shape().begin(), job.conf().input_shape().end()};
}

Net BuildNet(const Job& job, const Shape& input_shape) {
  return BuildNet(job, DataSizes{input_shape});
}

// A model of text is to take any length, if its layers can.
Net BuildNet(const Job& job, const FittedData& data, const Base& base) {
  if (base) return BuildNet(job, DataSizes{GivenInputShape(job), 0, base});
  const DataSizes sizes = SizesOf(job, data);
  if (sizes.vocabulary == 0) return BuildNet(job, sizes);
  try {
    return BuildNet(job, DataSizes{{kVaries}, sizes.vocabulary});
  } catch (const InputError&) {
    return BuildNet(job, sizes);
  }
}

Net BuildNet(const Job& job) { return BuildNet(job, CheckedSizes(job)); }

Net SketchNet(const Job& job) {
  if (!CanSketch(job.conf().layer())) return BuildNet(job);
  const DataSizes sizes = CheckedSizes(job);
  return Compiled(job, WithLayers(job, sizes, {NewDryDevice(), FindPrecision(job).type}));
}

}  // namespace singa
