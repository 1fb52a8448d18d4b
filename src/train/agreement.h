// Processes that train together first make sure that each was given what the first one was. These
// calls are collective, and throw in those that were not.
#pragma once

#include "job/data.h"
#include "singa-like/train/train.h"

namespace singa {

/// `what` names it in the message. An empty path stands for no file.
void RequireSameFile(Group& group, const char* what, const std::string& path);
/// Before it is read, since its kind decides which collectives follow.
void RequireSameSource(Group& group, const char* what, const SourceConf& source);
void RequireSameSamples(Group& group, const char* what, const std::optional<Dataset>& set);

/// Paths, devices and thread counts may differ, as they do between machines.
void RequireSameJob(Group& group, const JobConf& job, const TrainOptions& options);
void RequireSameData(Group& group, const JobData& data);

}  // namespace singa
