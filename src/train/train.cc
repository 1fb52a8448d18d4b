#include "singa-like/train/train.h"

#include <fmt/format.h>

#include <tuple>
#include <utility>

#include "singa-like/core/log.h"
#include "train/job_net.h"
#include "train/trainer.h"

namespace singa {
namespace {

std::optional<InitReport> LoadStartingWeights(const Job& job, Net* net) {
  const std::string& path = job.conf().init_from();
  if (path.empty()) return std::nullopt;
  InitReport report = job.At("init_from", [&] { return InitFrom(path, net); });
  for (const auto& [name, reason] : report.skipped) {
    Warn(fmt::format("init_from skipped {}: {}", name, reason));
  }
  if (!report.unchanged.empty()) {
    Warn(fmt::format("init_from gave no values for {}, which start afresh",
                     fmt::join(report.unchanged, ", ")));
  }
  return report;
}

}  // namespace

TrainResult Train(const Job& job, const TrainOptions& options) {
  const Stopwatch clock;
  Require(!options.resume || !options.overwrite,
          "a run is either resumed or overwritten; ask for one");
  Require(!options.resume || !options.out.empty(), "resuming needs the run's folder; set out");
  CheckSettings(job);
  FittedData fitted = LoadTrainingSet(job);
  const Shape given = GivenInputShape(job);
  Net net = BuildNet(job, given.empty() ? fitted.samples.sample_shape() : given);
  const JobData data = PrepareData(job, std::move(fitted), &net);

  std::optional<InitReport> init;
  if (!options.resume) init = LoadStartingWeights(job, &net);  // Before the folder is created.
  std::optional<RunFolder> folder;
  if (!options.out.empty()) folder.emplace(options, IdentityOf(job.conf(), data));
  RunState state;
  if (folder && options.resume) {
    if (auto checkpoint = folder->LoadCheckpoint(net.device())) {
      std::tie(net, state) = std::move(*checkpoint);
    } else {
      init = LoadStartingWeights(job, &net);
    }
  }
  if (options.on_start) {
    options.on_start({.net = net,
                      .train_samples = data.train.size(),
                      .validation_samples = data.validation ? data.validation->size() : 0,
                      .test_samples = data.test ? data.test->size() : 0,
                      .init = init,
                      .description = data.description,
                      .steps_done = net.steps()});
  }

  TrainResult result =
      Trainer(job.conf(), options, data, &net, folder ? &*folder : nullptr, std::move(state)).Run();
  result.seconds = clock.seconds();
  return result;
}

TrainResult Train(const std::string& job_path, const TrainOptions& options) {
  return Train(Job::Load(job_path), options);
}

}  // namespace singa
