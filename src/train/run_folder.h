#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "train/event_file.h"
#include "train/run_state.h"

namespace singa {

/// Whether training changes it.
inline bool MayChange(const NetParam& param) {
  return param.optimizer != nullptr || !param.info.learnable;
}

/// The folder that a run writes to. While this lives, no other run can claim it. Each file is
/// replaced in one step.
///
/// Of a group, only the first process touches the folder, so the others need not see it. Their
/// saves do nothing, and loading is collective.
class RunFolder {
 public:
  static constexpr const char* kModel = "model.safetensors";
  static constexpr const char* kCheckpoint = "checkpoint.safetensors";
  static constexpr const char* kMetrics = "metrics.csv";
  static constexpr const char* kReport = "report.html";

  /// Rejects an options.out that is taken or cannot be written. It creates nothing, and no file of
  /// a run changes.
  RunFolder(const TrainOptions& options, Group& group);

  /// For a resumed run on text, or one that version 0.1.0 began on a table: how it read that.
  /// Fitting the data again could give other tokens or categories than its weights have learnt.
  std::optional<ModelInfo> EarlierLayout() const;

  /// Creates the folder if need be, for the run of this `identity`. It comes before all below.
  void Open(RunRecord identity);
  /// Training starts. A run that is to be replaced stays, with a note that it is no longer wanted.
  void Start();
  /// Training has ended with an exception. As far as it can, this stops the report from refreshing,
  /// and takes back the note.
  void Abandon() const;

  bool writes() const { return group_.rank() == 0; }
  std::string PathOf(const char* name) const { return path_ / name; }

  /// The net and the state to resume from, if there is a checkpoint.
  std::optional<std::pair<LoadedNet, RunState>> LoadCheckpoint(
      const std::shared_ptr<Device>& device) const;
  /// The values that SaveModel or StageModel wrote at this epoch, for each of the net's parameters.
  /// Those that cannot change are empty.
  std::vector<Tensor> LoadValues(const Net& net, uint32_t epoch) const;
  /// Reads the checkpoint's average of the weights into `values`, which are laid out likewise.
  void LoadAverage(const Net& net, std::vector<Tensor>* values) const;

  /// A run's first also removes the files of the run that it replaces. `average` may be empty.
  void SaveCheckpoint(const Net& net, const ModelInfo& info, const RunState& state,
                      const std::vector<Tensor>& average) const;
  /// A model with LoRA is saved merged, and what it has learnt goes into a second file.
  void SaveModel(const Model& model, uint32_t epoch) const;
  /// Writes a model beside the folder's, where it lies until the next SaveModel.
  void StageModel(const Model& model, uint32_t epoch) const;
  /// The `test` metrics, if any, stand in the row of the epoch whose model they are of.
  void SaveMetrics(std::span<const EpochResult> epochs, const Metrics* test,
                   uint32_t kept_epoch) const;
  /// The epochs for TensorBoard. This file alone grows, and is not replaced.
  void SaveEvents(std::span<const EpochResult> epochs) const;
  void SaveReport(const std::string& html) const;

 private:
  /// The lock on a folder, which ends with the process too.
  class Lock {
   public:
    explicit Lock(const std::string& folder);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    int descriptor_;
  };

  void Claim();
  bool Has(const char* name) const;
  void Remove(const char* name) const;
  /// Whether this run was to replace the one in the folder, and was killed before it did.
  bool WasKilledWhileReplacing() const;
  /// Calls write() in the first process, and adds the remedy to its failure.
  void Save(const std::function<void()>& write) const;
  /// Nothing if there is no such file.
  std::optional<LoadedNet> Load(const char* name, const std::shared_ptr<Device>& device) const;

  std::filesystem::path path_;
  bool overwrite_;
  bool resume_;
  Group& group_;
  std::optional<Lock> lock_;
  mutable EventFile events_{path_};
  RunRecord identity_;
  bool replaces_ = false;
};

}  // namespace singa
