// How far a run has come, and how a checkpoint holds that.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "singa-like/proto/run.pb.h"
#include "singa-like/train/train.h"
#include "train/job_data.h"

namespace singa {

struct RunState {
  /// Counted from 1, and 0 before the first is done. Without validation the last is the best.
  uint32_t BestEpoch(const JobConf& job) const;
  /// The one whose model the run keeps.
  uint32_t KeptEpoch(const JobConf& job) const;
  /// Whether all epochs are done, or it has stopped early.
  bool Finished(const JobConf& job) const;

  std::vector<EpochResult> epochs;
  /// Of the epoch under way.
  size_t batches = 0;
  Metrics partial;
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
