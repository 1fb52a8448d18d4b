#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "train/run_state.h"

namespace singa {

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

  /// Creates options.out, and rejects a folder that is taken or cannot be written. No file of a run
  /// changes. `identity` is this run's.
  RunFolder(const TrainOptions& options, RunRecord identity, Group& group);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  bool writes() const { return group_.rank() == 0; }
  std::string PathOf(const char* name) const { return path_ / name; }

  /// The net and the state to resume from, if there is a checkpoint.
  std::optional<std::pair<LoadedNet, RunState>> LoadCheckpoint(
      const std::shared_ptr<Device>& device) const;
  /// The model that SaveModel wrote for this epoch.
  Net LoadModel(uint32_t epoch) const;

  /// A run's first also removes the files of the run that it replaces.
  void SaveCheckpoint(const Net& net, const ModelInfo& info, const RunState& state) const;
  void SaveModel(const Model& model, uint32_t epoch) const;
  /// The `test` metrics, if any, stand in the row of the epoch whose model they are of.
  void SaveMetrics(std::span<const EpochResult> epochs, const Metrics* test,
                   uint32_t kept_epoch) const;
  void SaveReport(const std::string& html) const;

 private:
  void Claim(const TrainOptions& options) const;
  bool Has(const char* name) const;
  /// Nothing if there is no such file.
  std::optional<LoadedNet> Load(const char* name, const std::shared_ptr<Device>& device) const;

  std::filesystem::path path_;
  RunRecord identity_;
  Group& group_;
  int lock_ = -1;
};

}  // namespace singa
