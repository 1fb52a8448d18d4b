#include "train/run_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "io/file.h"
#include "io/model_layout.h"
#include "model/net/merging.h"
#include "singa-like/core/log.h"
#include "train/metrics_csv.h"
#include "train/report/report.h"

namespace singa {
namespace {

constexpr const char* kRunNote = "run";
constexpr const char* kEpochNote = "epoch";

constexpr std::array kRunFiles = {RunFolder::kCheckpoint, RunFolder::kModel, RunFolder::kMetrics,
                                  RunFolder::kReport};
/// The record of a run that replaces the folder's, until its first checkpoint.
constexpr const char* kReplacement = "overwrite.pending";
constexpr const char* kStagedModel = "model.pending";
constexpr const char* kLora = "lora.safetensors";
constexpr const char* kStagedLora = "lora.pending";

void SaveModelOfEpoch(const Model& model, uint32_t epoch, const std::string& path,
                      const std::string& lora_path) {
  const SaveOptions options = {.info = model.info(),
                               .notes = {{kEpochNote, std::to_string(epoch)}}};
  if (!HasLora(model.net())) return SaveNet(model.net(), path, options);
  SaveNet(MergeLora(model.net()), path, options);
  NamedTensors learnt;
  for (const NetParam& param : model.net().params()) {
    if (MayChange(param)) learnt[TensorName(param.name)] = param.info.OnDisk(param.value);
  }
  AtomicWriter writer(lora_path);
  WriteSafetensors(learnt, options.notes, [&](std::string_view bytes) { writer.Write(bytes); });
  writer.Commit();
}

/// Nothing unless the file is of that epoch.
std::optional<NamedTensors> LoraOfEpoch(const std::string& bytes, uint32_t epoch) {
  const Safetensors file(ByteSource::Of(bytes));
  if (MetadataOrEmpty(file, kEpochNote) != std::to_string(epoch)) return std::nullopt;
  NamedTensors tensors;
  for (const auto& [name, entry] : file.entries()) tensors[name] = file.Read(entry);
  return tensors;
}

/// Views of the average of each parameter that has one, as a checkpoint holds them.
NamedTensors AverageOnDisk(const Net& net, const std::vector<Tensor>& average) {
  const std::vector<NetParam> params = net.params();
  NamedTensors tensors;
  for (size_t i = 0; i < average.size(); ++i) {
    if (average[i].empty()) continue;
    tensors[TensorName(fmt::format("{}{}", kAveragePrefix, params[i].name))] =
        params[i].info.OnDisk(average[i]);
  }
  return tensors;
}

void RequireCreated(const std::filesystem::path& folder, std::error_code error) {
  if (!error) return;
  const std::string message =
      fmt::format("{}: cannot create the output folder ({}); choose another with --out",
                  folder.string(), error.message());
  if (error.value() == ENOSPC || error.value() == EDQUOT) throw Error(message);
  throw InputError(message);
}

/// What would keep a folder that is not there from being created. Permissions alone do not tell, so
/// it tries, under a name of its own in the nearest folder that exists.
std::error_code TryToCreate(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::path nearest = std::filesystem::absolute(folder, error);
  if (error) return error;
  while (symlink_status(nearest, error).type() == std::filesystem::file_type::not_found)
    nearest = nearest.parent_path();
  std::string trial = nearest / ".singa-like-XXXXXX";
  if (mkdtemp(trial.data()) == nullptr) return {errno, std::generic_category()};
  rmdir(trial.c_str());
  return {};
}

}  // namespace

RunFolder::Lock::Lock(const std::string& folder)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  // On a file system without locks the run goes on unguarded.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  close(descriptor_);
  Reject("{}: another run is writing to this folder; choose another with --out", folder);
}

RunFolder::Lock::~Lock() { close(descriptor_); }

RunFolder::RunFolder(const TrainOptions& options, Group& group)
    : path_(options.out), overwrite_(options.overwrite), resume_(options.resume), group_(group) {
  if (writes()) {
    std::error_code found_by_trying;
    if (std::filesystem::is_directory(path_, found_by_trying)) {
      Claim();
    } else {
      RequireCreated(path_, TryToCreate(path_));
    }
  }
  group.Any(false);  // The others need not read their data to learn of a refusal.
}

std::optional<ModelInfo> RunFolder::EarlierLayout() const {
  if (!resume_ || group_.Any(writes() && Has(kReplacement))) return std::nullopt;
  const std::optional<LoadedNet> found = Load(kCheckpoint, nullptr);
  if (found && found->info.has_text()) return found->info;
  if (!found || !found->info.has_table() || found->info.table().has_file_separator())
    return std::nullopt;
  return found->info;
}

void RunFolder::Open(RunRecord identity) {
  identity_ = std::move(identity);
  group_.Any(false);  // The first may only have sent so far, and must not write before all agree.
  if (!writes() || lock_) return;
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  RequireCreated(path_, error);
  Claim();
}

void RunFolder::Claim() {
  lock_.emplace(path_);
  const bool resumable = Has(kCheckpoint) || Has(kReplacement);
  for (const char* name : kRunFiles) {
    Require(!Has(name) || overwrite_ || (resume_ && resumable),
            "{} already holds a run ({}){}; pass {}--overwrite to replace it, or choose another "
            "folder with --out",
            path_.string(), name, resumable ? "" : " that has no checkpoint",
            resumable ? "--resume to go on with it or " : "");
  }
  AtomicWriter::RemoveAbandoned(path_);
  for (const char* name : kRunFiles) {
    AtomicWriter trial(path_ / name);
    if (name == kRunFiles.front()) trial.Write("0");  // A full disk still takes an empty file.
  }
}

bool RunFolder::Has(const char* name) const {
  std::error_code unknown;
  return std::filesystem::exists(path_ / name, unknown);
}

void RunFolder::Remove(const char* name) const {
  std::error_code does_no_harm;
  std::filesystem::remove(path_ / name, does_no_harm);
}

void RunFolder::Start() {
  replaces_ = writes() && overwrite_ &&
              std::ranges::any_of(kRunFiles, [&](const char* name) { return Has(name); });
  if (replaces_) WriteFile(PathOf(kReplacement), ToRecord(identity_, {}));
}

void RunFolder::Abandon() const {
  if (replaces_) Remove(kReplacement);
  std::error_code unknown;
  if (!writes() || !std::filesystem::is_regular_file(path_ / kReport, unknown)) return;
  try {
    const std::string page = ReadFile(PathOf(kReport));
    const std::string stopped = AsStopped(page);
    if (stopped != page) WriteFile(PathOf(kReport), stopped);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what ended the run is the news
  }
}

bool RunFolder::WasKilledWhileReplacing() const {
  if (!Has(kReplacement)) return false;
  const std::string record = ReadFile(PathOf(kReplacement));
  try {
    At(PathOf(kReplacement), [&] { FromRecord(record, identity_); });
  } catch (const InputError&) {
    if (Has(kCheckpoint)) return false;  // This may be the job of the run that stayed.
    throw;
  }
  Warn(fmt::format(
      "{}: this run was killed before its first checkpoint, so it starts afresh, and will replace "
      "the earlier run as --overwrite asked",
      path_.string()));
  return true;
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
  if (group_.Any(writes() && WasKilledWhileReplacing())) return std::nullopt;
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

std::vector<Tensor> RunFolder::LoadValues(const Net& net, uint32_t epoch) const {
  const bool lora = HasLora(net);
  const auto load = [&](const char* name) -> std::optional<NamedTensors> {
    if (lora) {
      if (!group_.Any(writes() && Has(name))) return std::nullopt;
      const std::string bytes = group_.Broadcast(writes() ? ReadFile(PathOf(name)) : "");
      return At(PathOf(name), [&] { return LoraOfEpoch(bytes, epoch); });
    }
    std::optional<LoadedNet> loaded = Load(name, nullptr);
    if (!loaded || loaded->notes[kEpochNote] != std::to_string(epoch)) return std::nullopt;
    return TensorsOnDisk(loaded->net, false);
  };
  std::optional<NamedTensors> tensors = load(lora ? kLora : kModel);
  if (!tensors) tensors = load(lora ? kStagedLora : kStagedModel);
  std::vector<Tensor> values;
  for (const NetParam& param : net.params()) {
    const Tensor value = tensors ? (*tensors)[TensorName(param.name)] : Tensor();
    Require(!MayChange(param) ||
                (!value.empty() && param.info.OnDisk(value).shape() == param.value.shape()),
            "{} should hold the model of epoch {}, which this run keeps; put it back to resume",
            PathOf(lora ? kLora : kModel), epoch);
    values.push_back(MayChange(param) ? param.info.OnDisk(value) : Tensor());
  }
  return values;
}

void RunFolder::LoadAverage(const Net& net, std::vector<Tensor>* values) const {
  const std::string path = PathOf(kCheckpoint);
  const bool alone = group_.size() == 1;
  const std::string bytes = alone ? "" : group_.Broadcast(writes() ? ReadFile(path) : "");
  At(path, [&] {
    ReadInto(Safetensors(alone ? ByteSource::Open(path) : ByteSource::Of(bytes)),
             AverageOnDisk(net, *values));
  });
}

void RunFolder::Save(const std::function<void()>& write) const {
  if (!writes()) return;
  try {
    write();
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    const bool resumable = Has(kCheckpoint) && !Has(kReplacement);
    throw Error(fmt::format("{}; the files in {} are whole{}", error.what(), path_.string(),
                            resumable ? ", and --resume goes on from the last checkpoint" : ""));
  }
}

void RunFolder::SaveCheckpoint(const Net& net, const ModelInfo& info, const RunState& state,
                               const std::vector<Tensor>& average) const {
  Save([&] {
    SaveNetAndAverage(
        net, PathOf(kCheckpoint),
        {.training_state = true, .info = info, .notes = {{kRunNote, ToRecord(identity_, state)}}},
        AverageOnDisk(net, average));
    if (state.epochs.empty()) {
      for (const char* name : {kModel, kMetrics, kReport}) Remove(name);
    }
    if (Has(kReplacement)) events_.RemoveAll();
    Remove(kReplacement);
  });
}

void RunFolder::SaveModel(const Model& model, uint32_t epoch) const {
  Save([&] {
    SaveModelOfEpoch(model, epoch, PathOf(kModel), PathOf(kLora));
    Remove(kStagedModel);
    Remove(kStagedLora);
  });
}

void RunFolder::StageModel(const Model& model, uint32_t epoch) const {
  Save([&] { SaveModelOfEpoch(model, epoch, PathOf(kStagedModel), PathOf(kStagedLora)); });
}

void RunFolder::SaveMetrics(std::span<const EpochResult> epochs, const Metrics* test,
                            uint32_t kept_epoch) const {
  Save([&] { WriteFile(PathOf(kMetrics), MetricsCsv(epochs, test, kept_epoch)); });
}

void RunFolder::SaveEvents(std::span<const EpochResult> epochs) const {
  Save([&] { events_.Extend(epochs); });
}

void RunFolder::SaveReport(const std::string& html) const {
  Save([&] { WriteFile(PathOf(kReport), html); });
}

}  // namespace singa
