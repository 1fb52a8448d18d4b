// How far a run has come, and how a checkpoint holds that.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "job/data.h"
#include "singa-like/proto/run.pb.h"
#include "singa-like/train/train.h"

namespace singa {

struct RunState {
  /// Adds the epoch that was under way to those that are done.
  void EndEpoch(const EpochResult& epoch, const JobConf& job);
  /// The one whose model the run keeps.
  uint32_t KeptEpoch(const JobConf& job) const;
  /// Whether all epochs are done, or it has stopped early.
  bool Finished(const JobConf& job) const;

  std::vector<EpochResult> epochs;
  /// Counted from 1, and 0 before the first is done. Without validation the last is the best.
  uint32_t best_epoch = 0;
  /// How often the schedule's patience has run out.
  uint32_t plateaus = 0;
  /// Of the epoch under way.
  size_t batches = 0;
  Metrics partial;
};

/// The refusal to resume with more epochs than the run's learning rates were spread over.
class ScheduleOutgrown : public InputError {
 public:
  ScheduleOutgrown(const std::string& message, uint32_t epochs_left)
      : InputError(message), epochs_left_(epochs_left) {}
  /// Of the epochs that are now asked for, those that the checkpoint has not done.
  uint32_t epochs_left() const { return epochs_left_; }

 private:
  uint32_t epochs_left_;
};

/// A job without its paths and what only suits it to a machine.
JobConf EssenceOf(JobConf job);
/// The first setting in which two jobs differ, or nothing.
std::string FirstDifferenceOf(const JobConf& a, const JobConf& b);

/// What decides a run's results: a record with the job and the data's checksums, and no progress.
RunRecord IdentityOf(const JobConf& job, const JobData& data);

std::string ToRecord(RunRecord identity, const RunState& state);
/// The state in a record. It is refused, by what has changed, unless it is of a run that this one
/// would have been.
RunState FromRecord(const std::string& text, const RunRecord& identity);

}  // namespace singa
