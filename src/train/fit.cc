// Training a caller's own net on samples in memory.
#include <utility>

#include "core/tensor/sparse_ops.h"
#include "data/array/several.h"
#include "io/inputs.h"
#include "job/net.h"
#include "model/loss/reading.h"
#include "model/onnx/graph_layer.h"
#include "model/settings.h"
#include "singa-like/train/train.h"
#include "train/agreement.h"
#include "train/monitor.h"
#include "train/run.h"

namespace singa {
namespace {

bool IsGiven(const Samples& samples) { return !samples.x.empty() || !samples.inputs.empty(); }

Dataset DatasetOf(const Samples& samples, const Net& net, const std::string& which) {
  const std::string name = "the " + which + "samples";
  const std::string targets_name = "the " + which + "targets";
  Require(samples.x.empty() || samples.inputs.empty(),
          "{} have both x and inputs; give one of the two", name);
  const Dataset set =
      samples.inputs.empty()
          ? Dataset(samples.x, samples.targets, net.input_shape(), name, targets_name)
          : DatasetOfInputs(samples.inputs, samples.targets, net, name, targets_name);
  return samples.weights.empty() ? set : set.WithWeights(samples.weights);
}

TrainResult FitIn(const std::shared_ptr<Group>& group, Net* net, const Samples& train,
                  const JobConf& settings, const TrainOptions& options, const Samples& validation,
                  const ModelInfo& known) {
  Require(!net->layers().empty() && net->optimizer() && net->loss(),
          "fitting needs a net with layers, an optimizer and a loss");
  Require(!options.resume, "only a job can be resumed; to go on, fit the net again");
  RequireOnly(settings,
              {"name", "data", "schedule", "epochs", "batch_size", "seed", "keep", "monitor",
               "early_stopping", "checkpoint_minutes", "local_batchnorm", "accumulate",
               "average_weights", "tensorboard"},
              "fitting a net");
  RequireOnly(settings.data(),
              {"validation_fraction", "normalize", "mean", "std", "shuffle", "class_name",
               "augment", "scale_targets"},
              "samples in memory");
  Require(!train.targets.empty() && IsGiven(validation) != validation.targets.empty(),
          "samples to fit or validate on need their targets");

  RequireTakesBatches(*net);

  // Training with an imported net's assumed loss makes it the net's own.
  if (!HasChosenLoss(*net) && !HasSoftmaxLossOfOne(*net))
    net->Compile(net->optimizer(), CreateLoss(net->loss()->conf()));

  JobConf conf = settings;
  *conf.mutable_loss() = net->loss()->conf();
  if (IsGiven(validation)) conf.mutable_data()->mutable_validation();
  CheckRunSettings(conf);
  conf.mutable_data()->clear_validation();
  RequireSameJob(*group, conf, options);
  std::optional<RunFolder> folder;
  if (!options.out.empty()) folder.emplace(options, *group);

  const Dataset samples = DatasetOf(train, *net, "");
  const bool classifies = ReadingOf(*net, Classes::kKnown).reads != LossType::kValues &&
                          (HasRecordableLoss(*net) || samples.targets().data_type() == kInt);
  FittedData fitted = {
      samples, FitRequest{conf.data(), {}, classifies, conf.seed()}.Split(samples.targets())};
  fitted.info = known;
  if (!conf.data().class_name().empty())
    *fitted.info.mutable_class_name() = conf.data().class_name();
  // For these there is nothing to fit.
  if (IsSparse(train.x) || !train.inputs.empty()) fitted.info.mutable_preprocessing();
  JobData data = PrepareData(conf, std::move(fitted), net, *group);
  if (IsGiven(validation)) data.validation = DatasetOf(validation, *net, "validation ").For(*net);

  Require(
      !Normalizes(data.info.preprocessing()) || (train.inputs.empty() && validation.inputs.empty()),
      "separate inputs cannot be normalised; join them into rows, or set normalize to \"none\"");
  RequireSameData(*group, data);
  RequireMonitored(conf, data, *net);

  if (folder) folder->Open(IdentityOf(conf, data));
  if (settings.has_accumulate()) net->set_accumulate(conf.accumulate());
  if (!net->group() || settings.has_local_batchnorm()) net->SetGroup(group, conf.local_batchnorm());
  conf.set_seed(conf.seed() + net->steps());  // A later fit has the same split, in new orders.
  return RunTrainer(conf, options, data, net, folder, {}, {});
}

}  // namespace

TrainResult Fit(Net* net, const Samples& train, const JobConf& settings,
                const TrainOptions& options, const Samples& validation, const ModelInfo& known) {
  Require(net != nullptr, "there is no net to fit");
  const std::shared_ptr<Group> own = net->group();
  Require(!own || !options.group || options.group == own,
          "the net is in another group than the options name");
  const std::shared_ptr<Group> group = own ? own : GroupOf(options);
  const auto leave = [&] {
    if (!own && net->group()) net->SetGroup(nullptr);
  };
  try {
    TrainResult result = RunTogether(
        *group, [&] { return FitIn(group, net, train, settings, options, validation, known); });
    leave();
    return result;
  } catch (...) {
    leave();
    throw;
  }
}

}  // namespace singa
