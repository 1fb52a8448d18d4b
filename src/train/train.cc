#include "singa-like/train/train.h"

#include <utility>

#include "core/muted_warnings.h"
#include "core/tensor/sparse_ops.h"
#include "model/built_in.h"
#include "model/settings.h"
#include "train/agreement.h"
#include "train/job_net.h"
#include "train/prediction.h"
#include "train/starting_point.h"
#include "train/trainer.h"

namespace singa {
namespace {

TrainResult RunTrainer(const JobConf& conf, const TrainOptions& options, const JobData& data,
                       Net* net, const std::optional<RunFolder>& folder, RunState state,
                       const std::optional<InitReport>& init) {
  const size_t processes = net->group() ? net->group()->size() : 1;
  if (options.on_start) {
    options.on_start({.net = *net,
                      .train_samples = data.train.size(),
                      .validation_samples = data.validation ? data.validation->size() : 0,
                      .test_samples = data.test ? data.test->size() : 0,
                      .init = init,
                      .description = data.description,
                      .steps_done = state.epochs.empty() && state.batches == 0 ? 0 : net->steps(),
                      .info = data.info,
                      .processes = processes});
  }
  TrainResult result =
      Trainer(conf, options, data, net, folder ? &*folder : nullptr, std::move(state)).Run();
  result.processes = processes;
  return result;
}

/// Times run(), in which the processes fail together. All would give the same warnings, so only the
/// first does.
TrainResult RunTogether(Group& group, const std::function<TrainResult()>& run) {
  const Stopwatch clock;
  std::optional<MutedWarnings> muted;
  if (group.rank() > 0) muted.emplace();
  std::optional<TrainResult> result;
  group.Together([&] { result = run(); });
  result.value().seconds = clock.seconds();
  return std::move(result).value();
}

TrainResult TrainIn(const std::shared_ptr<Group>& group, const Job& job,
                    const TrainOptions& options) {
  Require(!options.resume || !options.overwrite,
          "a run is either resumed or overwritten; ask for one");
  Require(!options.resume || !options.out.empty(), "resuming needs the run's folder; set out");
  CheckSettings(job);
  RequireSameJob(*group, job.conf(), options);
  FittedData fitted = LoadTrainingSet(job, *group);
  const Shape given = GivenInputShape(job);
  Net net = BuildNet(job, given.empty() ? fitted.samples.sample_shape() : given);
  JobData data = PrepareData(job, std::move(fitted), &net, *group);
  RequireSameData(*group, data);

  RunRecord identity = options.out.empty() ? RunRecord() : IdentityOf(job.conf(), data);

  std::optional<InitReport> init;
  const auto start_afresh = [&] {  // For a resumed run the file may be gone.
    RequireSameFile(*group, "init_from", job.conf().init_from());
    init = LoadStartingWeights(job, &net, &data.info);
  };
  if (!options.resume) start_afresh();  // Before the folder is created.
  std::optional<RunFolder> folder;
  if (!options.out.empty()) folder.emplace(options, std::move(identity), *group);
  RunState state;
  if (folder && options.resume) {
    if (auto checkpoint = folder->LoadCheckpoint(net.device())) {
      net = std::move(checkpoint->first.net);
      data.info = checkpoint->first.info;  // Some of it may have come from init_from.
      state = std::move(checkpoint->second);
    } else {
      start_afresh();
    }
  }
  net.SetGroup(group, job.conf().local_batchnorm());
  TrainResult result = RunTrainer(job.conf(), options, data, &net, folder, std::move(state), init);
  result.model = Model::Snapshot(net, data.info);
  return result;
}

TrainResult FitIn(const std::shared_ptr<Group>& group, Net* net, const Samples& train,
                  const JobConf& settings, const TrainOptions& options, const Samples& validation,
                  const ModelInfo& known) {
  Require(!net->layers().empty() && net->optimizer() && net->loss(),
          "fitting needs a net with layers, an optimizer and a loss");
  Require(!options.resume, "only a job can be resumed; to go on, fit the net again");
  RequireOnly(settings,
              {"name", "data", "schedule", "epochs", "batch_size", "seed", "keep", "monitor",
               "early_stopping", "checkpoint_minutes", "local_batchnorm"},
              "fitting a net");
  RequireOnly(
      settings.data(),
      {"validation_fraction", "normalize", "mean", "std", "shuffle", "class_name", "augment"},
      "samples in memory");
  Require(!train.targets.empty() && validation.x.empty() == validation.targets.empty(),
          "samples to fit or validate on need their targets");

  JobConf conf = settings;
  *conf.mutable_loss() = net->loss()->conf();
  if (!validation.x.empty()) conf.mutable_data()->mutable_validation();
  CheckRunSettings(conf);
  conf.mutable_data()->clear_validation();
  RequireSameJob(*group, conf, options);

  const Dataset samples(train.x, train.targets, net->input_shape());
  const bool classifies =
      HasProbabilities(*net) && (IsBuiltIn(*net->loss()) || samples.targets().data_type() == kInt);
  FittedData fitted = {
      samples, FitRequest{conf.data(), {}, classifies, conf.seed()}.Split(samples.targets())};
  fitted.info = known;
  if (!conf.data().class_name().empty())
    *fitted.info.mutable_class_name() = conf.data().class_name();
  if (IsSparse(train.x)) fitted.info.mutable_preprocessing();  // There is nothing to fit.
  JobData data = PrepareData(conf, std::move(fitted), net, *group);
  if (!validation.x.empty()) {
    data.validation = Dataset(validation.x, validation.targets, net->input_shape(),
                              "the validation samples", "the validation targets")
                          .For(*net);
  }

  RequireSameData(*group, data);

  std::optional<RunFolder> folder;
  if (!options.out.empty()) folder.emplace(options, IdentityOf(conf, data), *group);
  if (!net->group() || settings.has_local_batchnorm()) net->SetGroup(group, conf.local_batchnorm());
  conf.set_seed(conf.seed() + net->steps());  // A later fit has the same split, in new orders.
  return RunTrainer(conf, options, data, net, folder, {}, {});
}

}  // namespace

TrainResult Train(const Job& job, const TrainOptions& options) {
  const std::shared_ptr<Group> group = options.group ? options.group : Group::World();
  return RunTogether(*group, [&] { return TrainIn(group, job, options); });
}

TrainResult Train(const std::string& job_path, const TrainOptions& options) {
  const std::shared_ptr<Group> group = options.group ? options.group : Group::World();
  return RunTogether(*group, [&] { return TrainIn(group, Job::Load(job_path), options); });
}

TrainResult Fit(Net* net, const Samples& train, const JobConf& settings,
                const TrainOptions& options, const Samples& validation, const ModelInfo& known) {
  Require(net != nullptr, "there is no net to fit");
  const std::shared_ptr<Group> own = net->group();
  Require(!own || !options.group || options.group == own,
          "the net is in another group than the options name");
  const std::shared_ptr<Group> group = own ? own : options.group ? options.group : Group::World();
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
