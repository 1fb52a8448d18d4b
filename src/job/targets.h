// What a job does with a regression's targets.
#pragma once

#include "job/data.h"

namespace singa {

/// Applies the job's scale_targets to `data`, whose info may hold a scaling already. That one
/// stays.
void ChooseTargetScaling(const Job& job, const Net& net, JobData* data);

}  // namespace singa
