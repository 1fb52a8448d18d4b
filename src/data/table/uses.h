// What a job's settings say of each column of its training table.
#pragma once

#include <string>
#include <vector>

#include "singa-like/proto/job.pb.h"

namespace singa {

enum class ColumnUse {
  kUndecided,
  kNumber,
  kAmount,
  kCategory,
  kEmbedded,
  kDate,
  kWords,
  kTokens,
  kWeight,
  kIgnored,
};

/// Whether the settings name the columns to predict, in either of the two ways.
inline bool NamesTargets(const DataConf& conf) {
  return conf.has_target() || !conf.targets().empty();
}

struct ColumnUses {
  /// Rejects a column that is not among `names`, or has settings that contradict each other.
  ColumnUses(const DataConf& conf, const std::vector<std::string>& names);

  /// One for each column. A target's says how its cells are read.
  std::vector<ColumnUse> of;
  std::vector<size_t> targets;
};

}  // namespace singa
