#include "train/run_state.h"

#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <utility>

#include "io/proto_text.h"
#include "model/settings.h"

namespace singa {
namespace {

using google::protobuf::util::MessageDifferencer;

void Record(const Metrics& metrics, MetricsRecord* record) {
  record->set_samples(metrics.samples);
  record->set_loss(metrics.loss);
  if (metrics.accuracy) record->set_accuracy(*metrics.accuracy);
  if (metrics.rmse) record->set_rmse(*metrics.rmse);
}

Metrics Recall(const MetricsRecord& record) {
  Metrics metrics = {record.samples(), record.loss()};
  if (record.has_accuracy()) metrics.accuracy = record.accuracy();
  if (record.has_rmse()) metrics.rmse = record.rmse();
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
      setting += (setting.empty() ? "" : ".") + part.field->name();
      if (part.field->is_repeated())
        setting += fmt::format("[{}]", std::max(part.index, part.new_index));
    }
  }
};

std::string ChangedSetting(JobConf before, const JobConf& now) {
  // A run may be given longer, unless its rates so far depend on its length.
  const std::string schedule = ToLower(now.schedule().type());
  if ((schedule == "constant" || schedule == "step") && now.schedule().warmup() == 0)
    before.set_epochs(now.epochs());
  before.set_early_stopping(now.early_stopping());
  return FirstDifferenceOf(before, now);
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

uint32_t RunState::KeptEpoch(const JobConf& job) const {
  if (ToLower(job.keep()) == "last") return epochs.size();
  return BestEpoch(job);
}

uint32_t RunState::BestEpoch(const JobConf& job) const {
  if (epochs.empty() || !epochs.front().validation) return epochs.size();
  const bool weighted = job.loss().balanced() || !job.loss().class_weight().empty();
  const bool by_accuracy = job.has_monitor() ? ToLower(job.monitor()) == "accuracy" : !weighted;
  const auto rank = [&](const EpochResult& epoch) {
    const Metrics metrics = epoch.validation.value_or(Metrics());
    return std::pair(by_accuracy ? -metrics.accuracy.value_or(0) : 0, metrics.loss);
  };
  return std::ranges::min_element(epochs, {}, rank)->epoch;
}

bool RunState::Finished(const JobConf& job) const {
  const bool stale = job.early_stopping() > 0 && batches == 0 &&
                     epochs.size() - BestEpoch(job) >= job.early_stopping();
  return epochs.size() >= job.epochs() || stale;
}

JobConf EssenceOf(JobConf job) {
  job.clear_name();
  job.clear_init_from();
  job.clear_device();
  job.clear_threads();
  job.clear_winograd();
  job.clear_checkpoint_minutes();
  DataConf& conf = *job.mutable_data();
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
  printer.PrintToString(identity, &text);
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

  RunState state = {{}, record.batches(), Recall(record.partial())};
  for (const EpochRecord& epoch : record.epoch()) {
    state.epochs.push_back({.epoch = static_cast<uint32_t>(state.epochs.size() + 1),
                            .learning_rate = epoch.learning_rate(),
                            .train = Recall(epoch.train())});
    if (epoch.has_validation()) state.epochs.back().validation = Recall(epoch.validation());
  }
  const size_t begun = state.epochs.size() + (state.batches > 0 ? 1 : 0);
  Require(begun <= identity.job().epochs(),
          "the run has reached epoch {}, but the job now has only {}", begun,
          identity.job().epochs());
  return state;
}

}  // namespace singa
