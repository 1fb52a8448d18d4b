#pragma once

#include <filesystem>
#include <string>

#include "singa-like/train/train.h"

namespace singa {

/// The folder that a run writes to. While this lives, no other run can claim it.
class RunFolder {
 public:
  static constexpr const char* kModel = "model.safetensors";
  static constexpr const char* kMetrics = "metrics.csv";

  /// Creates the folder, and rejects one that is taken or cannot be written. No file changes.
  RunFolder(const std::string& path, bool overwrite);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  void Save(const TrainResult& result) const;

 private:
  void Claim(bool overwrite) const;

  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace singa
