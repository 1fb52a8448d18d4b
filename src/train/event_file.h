#pragma once

#include <filesystem>
#include <span>

#include "singa-like/train/train.h"

namespace singa {

/// A run's epochs for TensorBoard, in a file of its folder.
///
/// TensorBoard follows a file as it grows and does not notice when one is replaced. So this only
/// appends, and begins under a new name with the whole history, in place of what an earlier process
/// wrote: that may be behind the checkpoint, or torn by a kill.
class EventFile {
 public:
  explicit EventFile(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Writes those of the run's `epochs` that it has not written yet.
  void Extend(std::span<const EpochResult> epochs);
  /// Removes the folder's event files, but not those of other programs.
  void RemoveAll() const;

 private:
  std::filesystem::path folder_, path_;
  size_t written_ = 0;
};

}  // namespace singa
