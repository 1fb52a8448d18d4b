// A checkpoint is written before the files that follow from it, and resuming writes those again. So
// whenever a run is killed, the checkpoint alone says where it stands.
#include "train/trainer.h"

#include <cmath>
#include <utility>

#include "io/inputs.h"
#include "singa-like/core/tensor_math.h"
#include "train/prediction.h"

namespace singa {
namespace {

constexpr double kSecondsBetweenReports = 0.1;
/// Without other data, the report is of this many training samples.
constexpr size_t kReportedSamples = 1000;

/// Taking metrics waits for the device, so on a GPU it is rare. It goes by the count of steps and
/// never by the clock, or sums would be grouped differently from run to run. Processes
/// pause together, so one with a GPU decides for all.
size_t StepsBetweenMetrics(const Device& device, Group& group) {
  return group.Any(!device.is_host()) ? 64 : 1;
}

std::vector<Tensor> CopiesOfValues(const Net& net) {
  std::vector<Tensor> values;
  for (const NetParam& param : net.params()) values.push_back(param.value.Clone());
  return values;
}

void SetValues(const Net& net, const std::vector<Tensor>& values) {
  for (size_t i = 0; NetParam & param : net.params()) param.value.CopyData(values.at(i++));
}

}  // namespace

Trainer::Trainer(const JobConf& conf, const TrainOptions& options, const JobData& data, Net* net,
                 const RunFolder* folder, RunState state)
    : conf_(conf),
      options_(options),
      data_(data),
      net_(*net),
      group_(net->group() ? *net->group() : *Group::Alone()),
      folder_(folder),
      state_(std::move(state)),
      batches_(data.train, data.info, *net,
               {conf.batch_size(), conf.data().shuffle(), conf.seed(), conf.data().augment(),
                conf.threads()}),
      schedule_(conf.schedule(), conf.epochs(), batches_.count()),
      model_(Model::View(*net, data.info)),
      first_step_(steps_done()) {}

TrainResult Trainer::Run() {
  if (!state_.epochs.empty()) RecallKeptModel();
  while (!state_.Finished(conf_)) {
    EpochResult epoch = TrainEpoch();
    // Both checks come before any file is replaced.
    RequireFiniteWeights();
    std::vector<Findings> findings = JudgeEpoch();
    if (data_.validation) epoch.validation = findings.front().metrics;
    state_.epochs.push_back(epoch);
    state_.batches = 0;
    state_.partial = {};
    const bool keep = state_.KeptEpoch(conf_) == epoch.epoch;
    if (keep) {
      Keep();
      findings_ = std::move(findings);
    }
    SaveCheckpoint();
    Publish(keep, false);
    if (options_.on_epoch) options_.on_epoch(epoch);
    if (!state_.Finished(conf_)) Pause(true);
  }

  const uint32_t kept_epoch = state_.KeptEpoch(conf_);
  if (kept_epoch < state_.epochs.size()) SetValues(net_, kept_);
  TrainResult result = {model_,
                        state_.epochs.back().train,
                        state_.epochs[kept_epoch - 1].validation,
                        {},
                        state_.epochs,
                        kept_epoch};
  if (data_.test) {
    if (!data_.validation) findings_.clear();
    result.test = findings_.emplace_back(Judge(*data_.test, "test")).metrics;
  }
  Publish(false, true);
  return result;
}

EpochResult Trainer::TrainEpoch() {
  const Stopwatch clock;
  const auto epoch = static_cast<uint32_t>(state_.epochs.size());
  const size_t interval = StepsBetweenMetrics(*net_.device(), group_);
  const size_t samples_before = state_.partial.samples;
  const auto pace = [&] {
    return static_cast<double>(state_.partial.samples - samples_before) / clock.seconds();
  };
  Progress progress{.epoch = static_cast<int>(epoch)};
  while (state_.batches < batches_.count()) {
    const Batch batch = batches_.Get(epoch, state_.batches);
    progress.rate_multiplier = schedule_(steps_done());
    net_.Step(batch.inputs, batch.target, progress);
    const bool last = ++state_.batches == batches_.count();
    if (state_.batches % interval != 0 && !last) continue;
    state_.partial += TakeMetrics();
    ShowProgress(pace());
    if (!last) Pause(false);
  }
  return {
      .epoch = epoch + 1,
      .learning_rate = net_.optimizer()->GetLearningRate(progress.epoch) * progress.rate_multiplier,
      .train = state_.partial,
      .seconds = clock.seconds(),
      .samples_per_second = pace()};
}

Metrics Trainer::TakeMetrics() {
  try {
    return InTargetUnits(net_.TakeMetrics(), data_.info);
  } catch (DivergenceError& error) {
    error.AddPlace(fmt::format("epoch {}", state_.epochs.size() + 1));
    throw;
  }
}

void Trainer::ShowProgress(double samples_per_second) {
  const double now = clock_.seconds();
  if (!options_.on_progress || now < next_progress_) return;
  next_progress_ = now + kSecondsBetweenReports;
  const uint64_t steps = conf_.epochs() * batches_.count();
  options_.on_progress({.epoch = static_cast<uint32_t>(state_.epochs.size() + 1),
                        .epochs = conf_.epochs(),
                        .steps_done = steps_done(),
                        .steps = steps,
                        .train = state_.partial,
                        .samples_per_second = samples_per_second,
                        .seconds_left = now * static_cast<double>(steps - steps_done()) /
                                        static_cast<double>(steps_done() - first_step_)});
}

void Trainer::Pause(bool just_saved) {
  const bool stop = group_.Any(options_.should_stop && options_.should_stop());
  if (folder_ != nullptr && folder_->writes() && !just_saved &&
      (stop || since_checkpoint_.seconds() >= 60 * conf_.checkpoint_minutes())) {
    RequireFiniteWeights();
    SaveCheckpoint();
  }
  if (!stop) return;
  group_.Any(true);  // None may end while the first still writes.
  const std::string place =
      fmt::format("stopped after step {} of {}", steps_done(), conf_.epochs() * batches_.count());
  throw Interrupted(folder_ == nullptr
                        ? place
                        : fmt::format("{}; saved {}, from which --resume goes on", place,
                                      folder_->PathOf(RunFolder::kCheckpoint)));
}

Findings Trainer::Judge(const Dataset& set, const char* name) const {
  Findings findings = {name, set, {}, {}};
  findings.metrics =
      Evaluate(model_, set, folder_ != nullptr ? &findings.predictions : nullptr, group_);
  if (!std::isfinite(findings.metrics.loss)) Diverge("the loss in evaluation");
  return findings;
}

std::vector<Findings> Trainer::JudgeEpoch() const {
  if (data_.validation) return {Judge(*data_.validation, "validation")};
  if (folder_ != nullptr) return {Judge(data_.train.Spread(kReportedSamples), "training")};
  return {};
}

void Trainer::Keep() {
  if (data_.validation) kept_ = CopiesOfValues(net_);
}

void Trainer::RecallKeptModel() {
  const uint32_t epoch = state_.KeptEpoch(conf_);
  const bool current = state_.batches == 0 && epoch == state_.epochs.size();
  if (current) folder_->SaveModel(model_, epoch);
  if (!data_.validation && !current) return;  // The epoch under way will be kept.
  const std::vector<Tensor> latest = CopiesOfValues(net_);
  if (!current) SetValues(net_, CopiesOfValues(folder_->LoadModel(epoch)));
  Keep();
  findings_ = JudgeEpoch();
  SetValues(net_, latest);
}

void Trainer::SaveCheckpoint() {
  if (folder_ != nullptr) folder_->SaveCheckpoint(net_, data_.info, state_);
  since_checkpoint_ = {};
}

void Trainer::Publish(bool new_model, bool finished) {
  if (folder_ == nullptr || !folder_->writes()) return;
  const uint32_t epoch = state_.KeptEpoch(conf_);
  if (new_model) folder_->SaveModel(model_, epoch);
  folder_->SaveMetrics(state_.epochs, finished && data_.test ? &findings_.back().metrics : nullptr,
                       epoch);
  folder_->SaveReport(
      RenderReport({conf_, model_, epoch, state_.epochs, finished, data_.description, findings_}));
}

// No later loss would show that the last update overflowed.
void Trainer::RequireFiniteWeights() const {
  for (const NetParam& param : net_.params()) {
    if (!std::isfinite(Sum(param.value))) Diverge(param.name);
  }
}

void Trainer::Diverge(const std::string& what) const {
  const size_t epoch = state_.epochs.size() + (state_.batches > 0 ? 1 : 0);
  throw DivergenceError(
      fmt::format("epoch {}: {} is not finite after step {}; try a lower learning_rate", epoch,
                  what, steps_done()));
}

}  // namespace singa
