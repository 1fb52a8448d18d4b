// What Train and Fit share.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "train/run_folder.h"

namespace singa {

/// The processes that the options ask for.
std::shared_ptr<Group> GroupOf(const TrainOptions& options);

/// Times run(), in which the processes fail together. All would give the same warnings, so only the
/// first does.
TrainResult RunTogether(Group& group, const std::function<TrainResult()>& run);

/// Announces the start, and trains from `state` on. Every check has passed, and `folder` is open.
TrainResult RunTrainer(const JobConf& conf, const TrainOptions& options, const JobData& data,
                       Net* net, std::optional<RunFolder>& folder, RunState state,
                       const std::optional<InitReport>& init);

}  // namespace singa
