#include "train/run_state.h"

#include <google/protobuf/text_format.h>

#include <google/protobuf/util/message_differencer.h>
#include <tuple>

#include <algorithm>
#include <utility>

#include "io/proto_text.h"
#include "job/language.h"
#include "model/settings.h"
#include "singa-like/model/schedule.h"
#include "train/monitor.h"

namespace singa {
namespace {

using google::protobuf::util::MessageDifferencer;

void Record(const Metrics& metrics, MetricsRecord* record) {
  record->set_samples(metrics.samples);
  record->set_loss(metrics.loss);
  if (metrics.accuracy) record->set_accuracy(*metrics.accuracy);
  if (metrics.rmse) record->set_rmse(*metrics.rmse);
  if (metrics.of_tokens) record->set_of_tokens(true);
  if (metrics.pixels) record->set_pixels(*metrics.pixels);
  for (const Overlap& overlap : metrics.overlaps) {
    MetricsRecord::Overlap& counts = *record->add_overlap();
    counts.set_labelled(overlap.labelled);
    counts.set_predicted(overlap.predicted);
    counts.set_both(overlap.both);
  }
  if (metrics.auc) record->set_auc(*metrics.auc);
  if (metrics.f1) record->set_f1(*metrics.f1);
  if (metrics.mae) record->set_mae(*metrics.mae);
  if (metrics.r2) record->set_r2(*metrics.r2);
  for (const TargetMetrics& target : metrics.targets) {
    MetricsRecord::Target& errors = *record->add_target();
    errors.set_name(target.name);
    errors.set_rmse(target.rmse);
    errors.set_mae(target.mae);
    if (target.r2) errors.set_r2(*target.r2);
  }
}

Metrics Recall(const MetricsRecord& record) {
  Metrics metrics = {record.samples(), record.loss()};
  if (record.has_accuracy()) metrics.accuracy = record.accuracy();
  if (record.has_rmse()) metrics.rmse = record.rmse();
  metrics.of_tokens = record.of_tokens();
  if (record.has_pixels()) metrics.pixels = record.pixels();
  for (const MetricsRecord::Overlap& counts : record.overlap())
    metrics.overlaps.push_back({counts.labelled(), counts.predicted(), counts.both()});
  if (record.has_auc()) metrics.auc = record.auc();
  if (record.has_f1()) metrics.f1 = record.f1();
  if (record.has_mae()) metrics.mae = record.mae();
  if (record.has_r2()) metrics.r2 = record.r2();
  for (const MetricsRecord::Target& errors : record.target()) {
    metrics.targets.push_back({errors.name(), errors.rmse(), errors.mae(),
                               errors.has_r2() ? std::optional(errors.r2()) : std::nullopt});
  }
  return metrics;
}

// Remembers the first setting in which two jobs differ.
class FirstDifference : public MessageDifferencer::Reporter {
  using Message = google::protobuf::Message;
  using Path = std::vector<MessageDifferencer::SpecificField>;

 public:
  void ReportAdded(const Message& /*old*/, const Message& /*now*/, const Path& path) override {
    Note(path);
  }
  void ReportDeleted(const Message& /*old*/, const Message& /*now*/, const Path& path) override {
    Note(path);
  }
  void ReportModified(const Message& /*old*/, const Message& /*now*/, const Path& path) override {
    Note(path);
  }

  std::string setting;

 private:
  void Note(const Path& path) {
    if (!setting.empty()) return;
    for (const auto& part : path) {
      setting += (setting.empty() ? "" : ".") + std::string(part.field->name());
      if (part.field->is_repeated())
        setting += fmt::format("[{}]", std::max(part.index, part.new_index));
    }
  }
};

std::string ChangedSetting(JobConf before, const JobConf& now) {
  before.set_epochs(now.epochs());
  before.set_early_stopping(now.early_stopping());
  return FirstDifferenceOf(before, now);
}

// A run may be given other epochs, unless its learning rates so far depend on their number.
void RequireSameSchedule(const RunRecord& record, const JobConf& now) {
  const uint32_t before = record.job().epochs();
  const std::string type = ToLower(now.schedule().type());
  const bool spread = internal::SpansRun(now.schedule());
  if (before == now.epochs() || (!spread && now.schedule().warmup() == 0)) return;
  const std::string message = fmt::format(
      "the job's epochs has changed from {0} to {1} since this checkpoint, but its {2} depends on "
      "the number of epochs, so the steps so far would have had other learning rates. Resume with "
      "epochs={0}",
      before, now.epochs(), spread ? type + " schedule" : "schedule's warmup");
  const auto done = static_cast<uint32_t>(record.epoch_size());
  Require(now.epochs() > std::max(before, done), "{}, or pass --overwrite to start afresh",
          message);
  throw ScheduleOutgrown(
      message + ", or train further in a new run that has this checkpoint as its init_from",
      now.epochs() - done);
}

}  // namespace

std::string FirstDifferenceOf(const JobConf& a, const JobConf& b) {
  FirstDifference difference;
  MessageDifferencer differencer;
  differencer.set_message_field_comparison(MessageDifferencer::EQUIVALENT);
  differencer.ReportDifferencesTo(&difference);
  differencer.Compare(a, b);
  return difference.setting;
}

void RunState::EndEpoch(const EpochResult& epoch, const JobConf& job) {
  epochs.push_back(epoch);
  const std::optional<Metrics>& best = epochs[std::max<size_t>(best_epoch, 1) - 1].validation;
  if (best_epoch == 0 || !best || !epoch.validation || IsBetter(*epoch.validation, *best, job))
    best_epoch = epochs.size();
  const uint64_t stale = epochs.size() - best_epoch;
  if (stale > 0 && stale % (uint64_t{job.schedule().patience()} + 1) == 0) ++plateaus;
  batches = 0;
  partial = {};
}

uint32_t RunState::KeptEpoch(const JobConf& job) const {
  return ToLower(job.keep()) == "last" ? epochs.size() : best_epoch;
}

bool RunState::Finished(const JobConf& job) const {
  const bool stale = job.early_stopping() > 0 && batches == 0 &&
                     epochs.size() - best_epoch >= job.early_stopping();
  return epochs.size() >= job.epochs() || stale;
}

JobConf EssenceOf(JobConf job) {
  job.clear_name();
  job.clear_init_from();
  if (job.has_pretrained()) job.mutable_pretrained()->clear_path();
  job.clear_device();
  job.clear_threads();
  job.clear_winograd();
  job.clear_checkpoint_minutes();
  job.clear_tensorboard();
  DataConf& conf = *job.mutable_data();
  if (NamesTokenizerFile(conf.text())) conf.mutable_text()->clear_tokenizer();
  conf.clear_train();
  conf.clear_validation();
  conf.clear_test();
  conf.clear_cache_mib();
  return job;
}

RunRecord IdentityOf(const JobConf& job, const JobData& data) {
  RunRecord record;
  *record.mutable_job() = EssenceOf(job);
  auto& checksums = *record.mutable_data_checksum();
  // Samples and labels are codes, so what those stand for counts too.
  ModelInfo names;
  *names.mutable_table() = data.info.table();
  *names.mutable_class_name() = data.info.class_name();
  if (data.info.has_masks()) *names.mutable_masks() = data.info.masks();
  if (data.info.has_text()) *names.mutable_text() = data.info.text();
  const std::string text = names.SerializeAsString();
  checksums["training"] = ExtendChecksum(data.train.Checksum(), text.data(), text.size());
  checksums["validation"] = data.validation ? data.validation->Checksum() : 0;
  return record;
}

std::string ToRecord(RunRecord identity, const RunState& state) {
  for (const EpochResult& epoch : state.epochs) {
    EpochRecord& record = *identity.add_epoch();
    record.set_learning_rate(epoch.learning_rate);
    Record(epoch.train, record.mutable_train());
    if (epoch.validation) Record(*epoch.validation, record.mutable_validation());
  }
  identity.set_batches(state.batches);
  Record(state.partial, identity.mutable_partial());
  google::protobuf::TextFormat::Printer printer;  // Its numbers read back exactly.
  printer.SetSingleLineMode(true);
  std::string text;
  std::ignore = printer.PrintToString(identity, &text);
  return text;
}

RunState FromRecord(const std::string& text, const RunRecord& identity) {
  constexpr const char* kRemedy =
      "put that back to resume, or pass --overwrite or another --out to start afresh";
  RunRecord record;
  At("its record of the run cannot be read, and may need a newer singa-like",
     [&] { ParseProtoText(text, &record); });
  const std::string setting = ChangedSetting(record.job(), identity.job());
  Require(setting.empty(), "the job's {} has changed since this checkpoint; {}", setting, kRemedy);
  for (const char* set : {"training", "validation"}) {
    const auto before = record.data_checksum().find(set);
    Require(before != record.data_checksum().end() &&
                before->second == identity.data_checksum().at(set),
            "the {} data has changed since this checkpoint; {}", set, kRemedy);
  }
  RequireSameSchedule(record, identity.job());

  RunState state;
  for (const EpochRecord& recorded : record.epoch()) {
    EpochResult epoch = {.epoch = static_cast<uint32_t>(state.epochs.size() + 1),
                         .learning_rate = recorded.learning_rate(),
                         .train = Recall(recorded.train())};
    if (recorded.has_validation()) epoch.validation = Recall(recorded.validation());
    state.EndEpoch(epoch, identity.job());
  }
  state.batches = record.batches();
  state.partial = Recall(record.partial());
  const size_t begun = state.epochs.size() + (state.batches > 0 ? 1 : 0);
  Require(begun <= identity.job().epochs(),
          "the run has reached epoch {}, but the job now has only {}", begun,
          identity.job().epochs());
  return state;
}

}  // namespace singa
