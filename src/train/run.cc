#include "train/run.h"

#include <utility>

#include "core/muted_warnings.h"
#include "train/stopwatch.h"
#include "train/trainer.h"

namespace singa {

std::shared_ptr<Group> GroupOf(const TrainOptions& options) {
  return options.group ? options.group : Group::World();
}

TrainResult RunTogether(Group& group, const std::function<TrainResult()>& run) {
  const Stopwatch clock;
  std::optional<MutedWarnings> muted;
  if (group.rank() > 0) muted.emplace();
  std::optional<TrainResult> result;
  group.Together([&] { result = run(); });
  result.value().seconds = clock.seconds();
  return std::move(result).value();
}

TrainResult RunTrainer(const JobConf& conf, const TrainOptions& options, const JobData& data,
                       Net* net, std::optional<RunFolder>& folder, RunState state,
                       const std::optional<InitReport>& init) {
  Require(folder || !conf.tensorboard(), "tensorboard needs a folder to write to; set out");
  if (folder) folder->Start();
  try {
    const size_t processes = net->group() ? net->group()->size() : 1;
    if (options.on_start) {
      options.on_start({.net = *net,
                        .train_samples = data.train_stream ? 0 : data.train.size(),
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
  } catch (...) {
    if (folder) folder->Abandon();
    throw;
  }
}

}  // namespace singa
