// Training a caller's own net on samples in memory.
#include "train/fit.h"

#include <utility>

#include "core/tensor/sparse_ops.h"
#include "data/array/several.h"
#include "io/inputs.h"
#include "job/net.h"
#include "model/loss/reading.h"
#include "model/onnx/graph_layer.h"
#include "model/settings.h"
#include "serve/prediction.h"
#include "train/agreement.h"
#include "train/monitor.h"
#include "train/run.h"
#include "train/streams.h"

namespace singa {
namespace {

bool IsGiven(const Feed& feed) {
  return !feed.samples.x.empty() || !feed.samples.inputs.empty() || feed.source;
}

Dataset DatasetOf(const Feed& feed, const Net& net, const std::string& which) {
  const Samples& samples = feed.samples;
  const std::string name = "the " + which + "samples";
  const std::string targets_name = "the " + which + "targets";
  Require(samples.x.empty() || samples.inputs.empty(),
          "{} have both x and inputs; give one of the two", name);
  const Dataset set = [&]() -> Dataset {
    if (feed.source) return {feed.source, samples.targets, name, targets_name};
    if (samples.inputs.empty())
      return {samples.x, samples.targets, net.input_shape(), name, targets_name};
    return DatasetOfInputs(samples.inputs, samples.targets, net, name, targets_name);
  }();
  return samples.weights.empty() ? set : set.WithWeights(samples.weights);
}

/// Its errors give the batch's number within its pass.
std::optional<BatchStream> StreamOf(const Feed& feed, const Net& net, const std::string& which) {
  if (!feed.next) return std::nullopt;
  const auto next = [&feed, &net, which, done = size_t{0}]() mutable -> std::optional<Dataset> {
    const std::optional<Feed> batch = feed.next();
    if (batch) {
      return At(fmt::format("{}batch {}", which, ++done),
                [&] { return DatasetOf(*batch, net, "").For(net); });
    }
    Require(std::exchange(done, 0) > 0,
            "a pass over the {}batches gave none; they must start again each time that they are "
            "iterated",
            which);
    return std::nullopt;
  };
  return BatchStream{next, feed.batches};
}

/// Whether the net gets these samples as one dense batch, which is all that can be normalised.
bool AreOneArray(const Dataset& samples, const Net& net) {
  const std::vector<Tensor> first = samples.For(net).Read(0, 1);
  return first.size() == 1 && !IsSparse(first[0]);
}

TrainResult FitIn(const std::shared_ptr<Group>& group, Net* net, const Feed& train,
                  const JobConf& settings, const TrainOptions& options, const Feed& validation,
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
  Require(
      !train.samples.targets.empty() && IsGiven(validation) != validation.samples.targets.empty(),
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
  Require(group->size() == 1 || (!train.next && !validation.next),
          "several processes cannot share a stream of batches; give them arrays, or call "
          "train_on_batch in a loop");
  if (train.next) RequireStreamable(conf, known, train.batches);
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
  if (IsSparse(train.samples.x) || !train.samples.inputs.empty())
    fitted.info.mutable_preprocessing();
  Require(!train.source || ToLower(conf.data().normalize()) == "none" || AreOneArray(samples, *net),
          "sparse rows cannot be normalised for diff_dense layers, or for several inputs; leave "
          "normalize out");
  // One batch does not show whether a later sample has several labels.
  if (train.next && samples.targets().Size() > samples.size()) fitted.info.set_multi_label(true);
  JobData data = PrepareData(conf, std::move(fitted), net, *group);
  if (IsGiven(validation)) data.validation = DatasetOf(validation, *net, "validation ").For(*net);
  data.train_stream = StreamOf(train, *net, "");
  data.validation_stream = StreamOf(validation, *net, "validation ");
  if (train.next) conf.set_batch_size(samples.size());

  Require(
      !Normalizes(data.info.preprocessing()) ||
          (train.samples.inputs.empty() && validation.samples.inputs.empty()),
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
  return FitFeed(net, {train}, settings, options, {validation}, known);
}

TrainResult FitFeed(Net* net, const Feed& train, const JobConf& settings,
                    const TrainOptions& options, const Feed& validation, const ModelInfo& known) {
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

TrainResult TrainOnFeed(const JobConf& job, const Feed& train, const TrainOptions& options) {
  Net net = BuildNet(job);
  JobConf settings = job;
  for (const char* of_the_net : {"input_shape", "layer", "freeze", "loss", "optimizer", "device",
                                 "precision", "threads", "winograd"}) {
    JobConf::GetReflection()->ClearField(&settings,
                                         JobConf::descriptor()->FindFieldByName(of_the_net));
  }
  DataConf& data = *settings.mutable_data();
  data.clear_train();
  // As for LIBSVM rows.
  if (!data.has_normalize()) data.set_normalize("none");
  if (!data.has_scale_targets() && PredictsValues(job)) data.set_scale_targets(true);
  TrainResult result = FitFeed(&net, train, settings, options, {}, {});
  result.model = Model::Snapshot(net, result.model.info());
  return result;
}

Metrics EvaluateFeed(const Model& model, const Feed& feed) {
  if (const auto stream = StreamOf(feed, model.net(), "")) return EvaluatePass(model, *stream);
  return Evaluate(model, DatasetOf(feed, model.net(), "").For(model.net()));
}

}  // namespace singa
