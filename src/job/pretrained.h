// What is particular to a job that fine-tunes a model.
#pragma once

#include <memory>

#include "hub/pretrained_model.h"
#include "singa-like/train/job.h"

namespace singa {

/// A job's pretrained model, or null where it has none.
using Base = std::shared_ptr<const PretrainedModel>;

/// The checks of `pretrained` and `lora` that need no other file.
void CheckPretrainedSettings(const Job& job);
Base OpenBase(const Job& job);

/// The job's settings for its data, with the model's where it has none of its own.
DataConf DataSettingsFor(const Job& job, const PretrainedModel& base);
/// Gives what was fitted to the data all else that a model keeps from its base.
void Inherit(const Job& job, const PretrainedModel& base, ModelInfo* info);

/// The model as the first layers of the job's net, with the job's `lora`. An `input_shape` that is
/// not empty replaces its own. On a dry device no weights are read.
Net NetOfBase(const Job& job, const PretrainedModel& base, const Shape& input_shape,
              const NetOptions& options);
/// Freezes all its layers.
void FreezeBase(const PretrainedModel& base, Net* net);

}  // namespace singa
