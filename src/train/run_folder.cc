#include "train/run_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "io/file.h"

namespace singa {
namespace {

constexpr const char* kRunNote = "run";
constexpr const char* kEpochNote = "epoch";

}  // namespace

RunFolder::RunFolder(const TrainOptions& options, RunRecord identity, Group& group)
    : path_(options.out), identity_(std::move(identity)), group_(group) {
  group.Any(false);  // The first may only have sent so far, and must not write before all agree.
  if (!writes()) return;
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  Require(!error, "{}: cannot create the output folder ({}); choose another with --out",
          options.out, error.message());
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  try {
    Claim(options);
  } catch (...) {
    close(lock_);
    throw;
  }
}

RunFolder::~RunFolder() { close(lock_); }

bool RunFolder::Has(const char* name) const {
  std::error_code unknown;
  return std::filesystem::exists(path_ / name, unknown);
}

void RunFolder::Claim(const TrainOptions& options) const {
  // On a file system without locks the run goes on unguarded.
  Require(flock(lock_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
          "{}: another run is writing to this folder; choose another with --out", options.out);
  const bool resumable = Has(kCheckpoint);
  for (const char* name : {kCheckpoint, kModel, kMetrics, kReport}) {
    Require(!Has(name) || options.overwrite || (options.resume && resumable),
            "{} already holds a run ({}){}; pass {}--overwrite to replace it, or choose another "
            "folder with --out",
            options.out, name, resumable ? "" : " that has no checkpoint",
            resumable ? "--resume to go on with it or " : "");
    const AtomicWriter trial(path_ / name);
  }
  AtomicWriter::RemoveAbandoned(path_);
}

std::optional<LoadedNet> RunFolder::Load(const char* name,
                                         const std::shared_ptr<Device>& device) const {
  if (!group_.Any(writes() && Has(name))) return std::nullopt;
  if (group_.size() == 1) return LoadNet(PathOf(name), {.device = device});
  const std::string bytes = group_.Broadcast(writes() ? ReadFile(PathOf(name)) : "");
  return At(PathOf(name), [&] { return LoadNetFromBytes(bytes, {.device = device}); });
}

std::optional<std::pair<LoadedNet, RunState>> RunFolder::LoadCheckpoint(
    const std::shared_ptr<Device>& device) const {
  std::optional<LoadedNet> found = Load(kCheckpoint, device);
  if (!found) return std::nullopt;
  LoadedNet& loaded = *found;
  RunState state = At(PathOf(kCheckpoint), [&] {
    Require(loaded.notes.contains(kRunNote),
            "was not written by a job; name it as init_from to start from its weights");
    return FromRecord(loaded.notes[kRunNote], identity_);
  });
  return std::pair(std::move(loaded), std::move(state));
}

Net RunFolder::LoadModel(uint32_t epoch) const {
  std::optional<LoadedNet> loaded = Load(kModel, nullptr);
  if (loaded && loaded->notes[kEpochNote] == std::to_string(epoch)) return std::move(loaded->net);
  Reject("{} should hold the model of epoch {}, which this run keeps; put it back to resume",
         PathOf(kModel), epoch);
}

void RunFolder::SaveCheckpoint(const Net& net, const ModelInfo& info, const RunState& state) const {
  if (!writes()) return;
  SaveNet(
      net, PathOf(kCheckpoint),
      {.training_state = true, .info = info, .notes = {{kRunNote, ToRecord(identity_, state)}}});
  if (!state.epochs.empty()) return;
  for (const char* name : {kModel, kMetrics, kReport}) {
    std::error_code replaced_later;
    std::filesystem::remove(path_ / name, replaced_later);
  }
}

void RunFolder::SaveModel(const Model& model, uint32_t epoch) const {
  if (!writes()) return;
  SaveNet(model.net(), PathOf(kModel),
          {.info = model.info(), .notes = {{kEpochNote, std::to_string(epoch)}}});
}

// One row an epoch. It holds no times, so equal runs give equal files.
void RunFolder::SaveMetrics(std::span<const EpochResult> epochs, const Metrics* test,
                            uint32_t kept_epoch) const {
  if (!writes()) return;
  std::string header = "epoch,learning_rate";
  std::string rows;
  for (const EpochResult& epoch : epochs) {
    const auto add_cell = [&](const char* set, const char* name, std::optional<double> value,
                              bool measured) {
      if (!value) return;
      if (epoch.epoch == 1) header += fmt::format(",{}_{}", set, name);
      rows += measured ? fmt::format(",{}", *value) : ",";
    };
    const auto add_set = [&](const char* set, const Metrics& metrics, bool measured) {
      add_cell(set, "loss", metrics.loss, measured);
      add_cell(set, "accuracy", metrics.accuracy, measured);
      add_cell(set, "rmse", metrics.rmse, measured);
    };
    rows += fmt::format("{},{:.9g}", epoch.epoch, epoch.learning_rate);
    add_set("train", epoch.train, true);
    if (epoch.validation) add_set("validation", *epoch.validation, true);
    if (test != nullptr) add_set("test", *test, epoch.epoch == kept_epoch);
    rows += '\n';
  }
  WriteFile(PathOf(kMetrics), header + '\n' + rows);
}

void RunFolder::SaveReport(const std::string& html) const {
  if (writes()) WriteFile(PathOf(kReport), html);
}

}  // namespace singa
