#include "singa-like/train/train.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "data/batches.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/schedule.h"
#include "train/job_data.h"
#include "train/job_net.h"
#include "train/run_folder.h"
#include "train/stopwatch.h"

namespace singa {
namespace {

constexpr double kSecondsBetweenReports = 0.1;

/// Taking metrics waits for the device, so on a GPU it is rare. It goes by the count of steps and
/// never by the clock, or sums would be grouped differently from run to run.
size_t StepsBetweenMetrics(const Device& device) { return device.is_host() ? 1 : 64; }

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

/// The training loop over a net and data that have passed their checks.
class Trainer {
 public:
  Trainer(const JobConf& conf, const TrainOptions& options, const JobData& data, Net* net)
      : options_(options),
        data_(data),
        net_(*net),
        batches_(
            data.train, data.info.preprocessing(), *net,
            {.size = conf.batch_size(), .shuffle = conf.data().shuffle(), .seed = conf.seed()}),
        schedule_(conf.schedule(), conf.epochs(), batches_.count()),
        status_{.epochs = conf.epochs(), .steps = conf.epochs() * batches_.count()} {}

  TrainResult Run() {
    std::vector<EpochResult> epochs;
    for (uint32_t epoch = 0; epoch < status_.epochs; ++epoch) {
      EpochResult& result = epochs.emplace_back(TrainEpoch(epoch));
      if (data_.validation) result.validation = Evaluate(Snapshot(), *data_.validation);
      if (options_.on_epoch) options_.on_epoch(result);
    }
    RequireFiniteWeights();
    const Model model = Snapshot();
    const auto test = data_.test ? std::optional(Evaluate(model, *data_.test)) : std::nullopt;
    return {model, epochs.back().train, epochs.back().validation, test, epochs};
  }

 private:
  EpochResult TrainEpoch(uint32_t epoch) {
    const Stopwatch clock;
    const size_t interval = StepsBetweenMetrics(*net_.device());
    Progress progress{.epoch = static_cast<int>(epoch)};
    status_.epoch = epoch + 1;
    status_.train = {};
    for (size_t index = 0; index < batches_.count(); ++index) {
      const Batch batch = batches_.Get(epoch, index);
      progress.rate_multiplier = schedule_(status_.steps_done++);
      net_.Step(batch.x, batch.target, progress);
      if ((index + 1) % interval == 0 || index + 1 == batches_.count()) {
        status_.train += TakeMetrics();
        Report(clock.seconds());
      }
    }
    const double rate = net_.optimizer()->GetLearningRate(progress.epoch);
    return {.epoch = status_.epoch,
            .learning_rate = rate * progress.rate_multiplier,
            .train = status_.train,
            .seconds = clock.seconds()};
  }

  Metrics TakeMetrics() {
    try {
      return net_.TakeMetrics();
    } catch (DivergenceError& error) {
      error.AddPlace(fmt::format("epoch {}", status_.epoch));
      throw;
    }
  }

  void Report(double epoch_seconds) {
    const double now = clock_.seconds();
    if (!options_.on_progress || now < next_report_) return;
    next_report_ = now + kSecondsBetweenReports;
    status_.samples_per_second = static_cast<double>(status_.train.samples) / epoch_seconds;
    status_.seconds_left = now * static_cast<double>(status_.steps - status_.steps_done) /
                           static_cast<double>(status_.steps_done);
    options_.on_progress(status_);
  }

  /// Evaluation goes through a Model, so that it gives what the saved file will.
  Model Snapshot() const { return Model::Snapshot(net_, data_.info); }

  Metrics Evaluate(const Model& model, const Dataset& set) const {
    const Metrics metrics = model.Evaluate(set.samples(), set.targets());
    if (!std::isfinite(metrics.loss)) Diverge("the loss in evaluation");
    return metrics;
  }

  /// No later loss would show that the last update overflowed.
  void RequireFiniteWeights() const {
    for (const NetParam& param : net_.params()) {
      if (!std::isfinite(Sum(param.value))) Diverge(param.name);
    }
  }

  [[noreturn]] void Diverge(const std::string& what) const {
    throw DivergenceError(
        fmt::format("epoch {}: {} is not finite after step {}; try a lower learning_rate",
                    status_.epoch, what, status_.steps_done));
  }

  const TrainOptions& options_;
  const JobData& data_;
  Net& net_;
  Batches batches_;
  Schedule schedule_;
  TrainStatus status_;
  Stopwatch clock_;
  double next_report_ = 0;
};

std::pair<Net, JobData> PrepareJob(const Job& job) {
  CheckSettings(job);
  const Dataset training_set = LoadTrainingSet(job);
  Net net = BuildNet(job, training_set.sample_shape());
  JobData data = PrepareData(job, training_set, net);
  return {std::move(net), std::move(data)};
}

}  // namespace

TrainResult Train(const Job& job, const TrainOptions& options) {
  const Stopwatch clock;
  auto [net, data] = PrepareJob(job);
  const std::optional<InitReport> init = LoadStartingWeights(job, &net);
  std::optional<RunFolder> folder;
  if (!options.out.empty()) folder.emplace(options.out, options.overwrite);
  if (options.on_start) {
    options.on_start({.net = net,
                      .train_samples = data.train.size(),
                      .validation_samples = data.validation ? data.validation->size() : 0,
                      .test_samples = data.test ? data.test->size() : 0,
                      .init = init});
  }

  TrainResult result = Trainer(job.conf(), options, data, &net).Run();
  if (folder) folder->Save(result);
  result.seconds = clock.seconds();
  return result;
}

TrainResult Train(const std::string& job_path, const TrainOptions& options) {
  return Train(Job::Load(job_path), options);
}

}  // namespace singa
