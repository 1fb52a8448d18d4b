#include "train/job_data.h"

#include <string>
#include <string_view>
#include <tuple>

#include "io/inputs.h"
#include "model/loss/loss_types.h"
#include "model/settings.h"
#include "train/job_net.h"

namespace singa {
namespace {

/// A SourceConf and its path in the job.
struct JobSource {
  std::string field;
  const SourceConf& conf;
};

JobSource TrainingSource(const Job& job) { return {"data.train", job.conf().data().train()}; }

/// The field that is at fault for an error about a source: the labels or the input_shape if the
/// message names them, else the path.
std::string FieldAtFault(const Job& job, const JobSource& source, std::string_view message) {
  const std::string& labels = source.conf.labels();
  if (!labels.empty() && message.starts_with(labels)) return source.field + ".labels";
  const Shape given = GivenInputShape(job);
  const bool of_shape = !given.empty() && message.find(ToString(given)) != std::string::npos;
  // Once the training samples have fitted it, the shape is right.
  return of_shape && source.field == "data.train" ? "input_shape" : source.field + ".path";
}

template <class Work>
Dataset AtSource(const Job& job, const JobSource& source, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    return job.At(FieldAtFault(job, source, error.what()), []() -> Dataset { throw; });
  }
}

Dataset LoadSource(const Job& job, const JobSource& source, const Shape& sample_shape) {
  job.Require(source.field, !source.conf.path().empty(), "{} needs a path: the file of samples",
              source.field);
  Dataset all = AtSource(job, source, [&] {
    return Dataset::Load(source.conf.path(), source.conf.labels(), sample_shape);
  });
  if (!source.conf.has_limit()) return all;
  return job.At(source.field + ".limit", [&] { return all.First(source.conf.limit()); });
}

Dataset FitSource(const Job& job, const JobSource& source, const Dataset& set, const Net& net) {
  job.Require(source.field, !set.targets().empty(),
              "{} needs labels: the file with each sample's class", source.field);
  return AtSource(job, source, [&] { return set.For(net); });
}

Preprocessing ChoosePreprocessing(const DataConf& conf, const Dataset& train) {
  Preprocessing given;
  *given.mutable_mean() = conf.mean();
  *given.mutable_std() = conf.std();
  const bool fit = ToLower(conf.normalize()) == "standard" && conf.mean().empty();
  return fit ? train.FitStandardization() : given;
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
  job.Require("data.normalize", normalize == "standard" || normalize == "none",
              R"(normalize is "standard" or "none", not "{}")", conf.normalize());
  job.Require(conf.mean().empty() ? "data.std" : "data.mean",
              conf.mean().empty() == conf.std().empty(),
              "mean and std go together; set both or neither");
  job.Require("data.normalize", normalize != "none" || conf.mean().empty(),
              R"(mean and std have no effect with normalize "none"; remove them, or it)");
  for (const double deviation : conf.std()) {
    job.Require("data.std", deviation > 0, "std must be above 0, got {}", deviation);
  }
}

Dataset LoadTrainingSet(const Job& job) {
  job.Require("data.train", job.conf().data().has_train(),
              "the job has no training data; add "
              "data {{ train {{ path: \"samples.npy\" labels: \"labels.npy\" }} }}");
  return LoadSource(job, TrainingSource(job), GivenInputShape(job));
}

JobData PrepareData(const Job& job, const Dataset& training_set, const Net& net) {
  const DataConf& conf = job.conf().data();
  job.Require(
      fmt::format("layer[{}]", job.conf().layer_size() - 1),
      Product(net.output_shape()) > 1 || !FindLoss(job.conf().loss().type()).outputs_are_classes(),
      "the net has one output, but {} needs one for each class; for two classes set num_output to "
      "2, or use the loss sigmoid_cross_entropy",
      net.loss()->conf().type());
  const auto load = [&](const JobSource& source) {
    return FitSource(job, source, LoadSource(job, source, net.input_shape()), net);
  };
  JobData data{FitSource(job, TrainingSource(job), training_set, net), {}, {}, {}};
  if (conf.has_validation()) data.validation = load({"data.validation", conf.validation()});
  if (conf.has_test()) data.test = load({"data.test", conf.test()});
  if (conf.validation_fraction() > 0) {
    std::tie(data.train, data.validation) = job.At("data.validation_fraction", [&] {
      return data.train.Split(conf.validation_fraction(), job.conf().seed());
    });
  }

  *data.info.mutable_class_name() = conf.class_name();
  job.At("data.class_name", [&] { RequireSuits(data.info, net); });
  job.At("data", [&] {
    *data.info.mutable_preprocessing() = ChoosePreprocessing(conf, data.train);
    RequireSuits(data.info, net);
  });
  // A loss judges the net's output and the targets when it meets them, so let it meet one sample.
  job.At("loss", [&] {
    net.Evaluate(SliceRows(data.train.samples(), 0, 1), SliceRows(data.train.targets(), 0, 1));
  });
  return data;
}

}  // namespace singa
