// A checkpoint is written before the files that follow from it, and resuming writes those again. So
// whenever a run is killed, the checkpoint alone says where it stands.
#include "train/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/target_scaling.h"
#include "io/text_layout.h"
#include "model/loss/reading.h"
#include "serve/prediction.h"
#include "singa-like/core/tensor_math.h"
#include "train/save_policy.h"
#include "train/streams.h"

namespace singa {
namespace {

constexpr double kSecondsBetweenReports = 0.1;
/// Without other data, the report is of this many training samples.
constexpr size_t kReportedSamples = 1000;
constexpr size_t kReportedLargeSamples = 32;  // Windows of text, and images with masks.

/// Taking metrics waits for the device, so on a GPU it is rare. It goes by the count of steps and
/// never by the clock, or sums would be grouped differently from run to run. Processes
/// pause together, so one with a GPU decides for all.
size_t StepsBetweenMetrics(const Device& device, Group& group) {
  return group.Any(!device.is_host()) ? 64 : 1;
}

/// Empty for the parameters that training leaves alone, which may be nearly all.
std::vector<Tensor> CopiesOfValues(const Net& net) {
  std::vector<Tensor> values;
  for (const NetParam& param : net.params())
    values.push_back(MayChange(param) ? param.value.Clone() : Tensor());
  return values;
}

void SetValues(const Net& net, const std::vector<Tensor>& values) {
  for (size_t i = 0; NetParam & param : net.params()) {
    if (const Tensor& value = values.at(i++); MayChange(param)) param.value.CopyData(value);
  }
}

/// Calls work() while the net has these values.
template <class Work>
void WithValues(const Net& net, const std::vector<Tensor>& values, const Work& work) {
  const std::vector<Tensor> own = CopiesOfValues(net);
  SetValues(net, values);
  try {
    work();
  } catch (...) {
    SetValues(net, own);
    throw;
  }
  SetValues(net, own);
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
      schedule_(conf.schedule(), conf.epochs(), std::max<size_t>(steps_per_epoch(), 1)),
      model_(Model::View(*net, data.info)),
      first_step_((state_.epochs.size() * steps_per_epoch()) + state_.batches),
      saved_epochs_(state_.epochs.size()) {
  if (conf.average_weights() == 0) return;
  std::vector<Tensor> values = CopiesOfValues(net_);
  if (steps_done() > 0) folder_->LoadAverage(net_, &values);
  average_.emplace(net_, conf.average_weights(), std::move(values));
}

void Trainer::AsModel(const std::function<void()>& work) const {
  average_ ? WithValues(net_, average_->values(), work) : work();
}

TrainResult Trainer::Run() {
  if (!state_.epochs.empty()) RecallKeptModel();
  while (!state_.Finished(conf_)) {
    const bool saved = EndEpoch(TrainEpoch());
    try {
      if (options_.on_epoch) options_.on_epoch(state_.epochs.back());
    } catch (...) {
      if (!saved) Save();
      throw;
    }
    if (!state_.Finished(conf_)) Pause(saved);
  }

  const uint32_t kept_epoch = state_.KeptEpoch(conf_);
  if (kept_epoch < state_.epochs.size() || average_) SetValues(net_, kept_);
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
  if (writes()) findings_.back().importance = MeasureImportance(model_, findings_.back().data);
  Publish(true);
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
  // A stream may have more or fewer batches than planned, and its end shows only afterwards.
  const size_t planned = std::max<size_t>(steps_per_epoch(), 1);
  while (const std::optional<Batch> batch = NextBatch(epoch)) {
    progress.rate_multiplier =
        schedule_((epoch * planned) + std::min(state_.batches, planned - 1), state_.plateaus);
    net_.Step(batch->inputs, batch->target, progress, batch->weights);
    ++steps_taken_;
    const bool last = ++state_.batches == planned && !data_.train_stream;
    if (average_) average_->EndStep(steps_done(), state_.batches);
    if (state_.batches % interval != 0 && !last) continue;
    state_.partial += TakeMetrics();
    ShowProgress(pace());
    if (!last) Pause(false);
  }
  if (data_.train_stream && state_.batches % interval != 0) state_.partial += TakeMetrics();
  return {
      .epoch = epoch + 1,
      .learning_rate = net_.optimizer()->GetLearningRate(progress.epoch) * progress.rate_multiplier,
      .train = state_.partial,
      .seconds = clock.seconds(),
      .samples_per_second = pace()};
}

std::optional<Batch> Trainer::NextBatch(uint32_t epoch) {
  if (!data_.train_stream) {
    if (state_.batches >= batches_.count()) return std::nullopt;
    return batches_.Get(epoch, state_.batches);
  }
  const std::optional<Dataset> given = data_.train_stream->next();
  if (!given) return std::nullopt;
  return Batches(*given, data_.info, net_,
                 {given->size(), false, conf_.seed() + steps_done(), conf_.data().augment(), 1})
      .Get(0, 0);
}

bool Trainer::EndEpoch(EpochResult epoch) {
  if (average_) average_->EndEpoch(steps_done(), state_.batches);
  // Both checks come before any file is replaced.
  RequireFiniteWeights();
  std::vector<Findings> findings;
  AsModel([&] { findings = JudgeEpoch(); });
  if (data_.validation) epoch.validation = findings.front().metrics;
  state_.EndEpoch(epoch, conf_);
  const bool save = !writes() || state_.Finished(conf_) ||
                    IsSaveDue(epoch.epoch, since_epoch_.seconds(), saved_epochs_);
  if (AtKeptEpoch()) {
    if (data_.validation || !save || average_) AsModel([&] { kept_ = CopiesOfValues(net_); });
    findings_ = std::move(findings);
  }
  if (save) Save();
  since_epoch_ = {};
  return save;
}

Metrics Trainer::TakeMetrics() {
  try {
    return InTargetUnits(net_.TakeMetrics(), data_.info, net_);
  } catch (DivergenceError& error) {
    error.AddPlace(fmt::format("epoch {}", state_.epochs.size() + 1));
    throw;
  }
}

void Trainer::ShowProgress(double samples_per_second) {
  const double now = clock_.seconds();
  if (!options_.on_progress || now < next_progress_) return;
  next_progress_ = now + kSecondsBetweenReports;
  const uint64_t steps = conf_.epochs() * steps_per_epoch();
  options_.on_progress(
      {.epoch = static_cast<uint32_t>(state_.epochs.size() + 1),
       .epochs = conf_.epochs(),
       .steps_done = steps_done(),
       .steps = steps,
       .train = state_.partial,
       .samples_per_second = samples_per_second,
       .seconds_left = now * static_cast<double>(steps - std::min(steps, steps_done())) /
                       static_cast<double>(steps_taken_)});
}

void Trainer::Pause(bool just_saved) {
  const bool stop = group_.Any(options_.should_stop && options_.should_stop());
  if (writes() && !just_saved &&
      (stop || since_checkpoint_.seconds() >= 60 * conf_.checkpoint_minutes())) {
    RequireFiniteWeights();
    Save();
  }
  if (!stop) return;
  group_.Any(true);  // None may end while the first still writes.
  std::string place = fmt::format("stopped after step {}", steps_done());
  if (steps_per_epoch() > 0) place += fmt::format(" of {}", conf_.epochs() * steps_per_epoch());
  throw Interrupted(folder_ == nullptr
                        ? place
                        : fmt::format("{}; saved {}, from which --resume goes on", place,
                                      folder_->PathOf(RunFolder::kCheckpoint)));
}

Findings Trainer::Judge(const Dataset& set, const char* name) const {
  Findings findings = {name, set, {}, {}};
  const bool of_masks = PredictsMasks(net_) && set.ReadTargets(0, 1).nDim() > 1;
  const bool predicts = folder_ != nullptr && !PredictsTokens(net_) && !of_masks;
  findings.metrics =
      EvaluateInTraining(model_, set, group_, predicts ? &findings.predictions : nullptr);
  if (!std::isfinite(findings.metrics.loss)) Diverge("the loss in evaluation");
  if (writes()) findings.baseline = baselines_.For(model_, name, set);
  if (writes() && of_masks) findings.predictions = SampleMasks(model_, set);
  if (writes() && ContinuesText(data_.info)) findings.writing = SampleWriting(model_, set);
  return findings;
}

std::vector<Findings> Trainer::JudgeEpoch() const {
  if (data_.validation_stream)
    return {{"validation", *data_.validation, EvaluatePass(model_, *data_.validation_stream), {}}};
  if (data_.validation) return {Judge(*data_.validation, "validation")};
  const bool large = ContinuesText(data_.info) || PredictsMasks(net_);
  const size_t count = large ? kReportedLargeSamples : kReportedSamples;
  if (folder_ != nullptr) return {Judge(data_.train.Spread(count), "training")};
  return {};
}

bool Trainer::AtKeptEpoch() const {
  return state_.batches == 0 && state_.KeptEpoch(conf_) == state_.epochs.size();
}

void Trainer::RecallKeptModel() {
  if (!data_.validation && !AtKeptEpoch()) return;  // The epoch under way will be kept.
  const uint32_t epoch = state_.KeptEpoch(conf_);
  if (AtKeptEpoch()) {
    AsModel([&] { kept_ = CopiesOfValues(net_); });
  } else {
    kept_ = folder_->LoadValues(net_, epoch);
  }
  WithValues(net_, kept_, [&] {
    folder_->SaveModel(model_, epoch);
    findings_ = JudgeEpoch();
  });
}

void Trainer::Save() {
  if (!writes()) return;
  const uint32_t epoch = state_.KeptEpoch(conf_);
  const bool new_model = epoch > saved_epochs_;
  // The checkpoint will name a kept epoch whose weights it does not hold, while the one that it
  // replaces may still need the folder's model.
  const bool staged = new_model && !AtKeptEpoch();
  if (staged) WithValues(net_, kept_, [&] { folder_->StageModel(model_, epoch); });
  folder_->SaveCheckpoint(net_, data_.info, state_,
                          average_ ? average_->values() : std::vector<Tensor>());
  if (staged) {
    WithValues(net_, kept_, [&] { folder_->SaveModel(model_, epoch); });
  } else if (new_model) {
    AsModel([&] { folder_->SaveModel(model_, epoch); });
  }
  if (state_.epochs.size() > saved_epochs_) Publish(false);
  saved_epochs_ = state_.epochs.size();
  since_checkpoint_ = {};
}

void Trainer::Publish(bool finished) const {
  if (!writes()) return;
  const uint32_t epoch = state_.KeptEpoch(conf_);
  folder_->SaveMetrics(state_.epochs, finished && data_.test ? &findings_.back().metrics : nullptr,
                       epoch);
  if (conf_.tensorboard()) folder_->SaveEvents(state_.epochs);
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
