#pragma once

#include <functional>
#include <memory>

#include "model/net/plan.h"
#include "model/net/updater.h"

namespace singa {

/// Where a net's training stands: at which step, and at which place among several processes. The
/// random values of a Forward follow from both.
class TrainingClock {
 public:
  explicit TrainingClock(const NetOptions& options) : options_(options) {}

  uint64_t steps() const { return steps_; }
  void set_steps(uint64_t steps) { steps_ = steps; }
  /// Null for one process.
  const std::shared_ptr<Group>& group() const { return group_; }
  void SetGroup(std::shared_ptr<Group> group, bool local_batchnorm);

  /// The key of the next training Forward, and its tape for this many samples of this process's.
  RandomKey NextKey();
  Tape NewTape(size_t samples);
  /// Counts a Forward that is not a whole step, so that the next one has another key.
  void CountForward() { ++forwards_; }
  /// Updater::Advance, which also counts the net's step.
  void Advance(Updater& updater, const Progress& progress, const std::function<void()>& work);

 private:
  const NetOptions& options_;
  uint64_t steps_ = 0;
  uint32_t forwards_ = 0;  // Since the last update.
  Tensor step_on_device_;
  std::shared_ptr<Group> group_;
  bool local_batchnorm_ = false;
  std::weak_ptr<Device> connected_;
};

}  // namespace singa
