// From a job to its data. Errors give their place in the job.
#pragma once

#include <optional>

#include "data/dataset.h"
#include "singa-like/train/job.h"

namespace singa {

/// A job's data, checked against its net.
struct JobData {
  Dataset train;
  std::optional<Dataset> validation;
  std::optional<Dataset> test;
  ModelInfo info;
};

/// The checks of `data` that need no net and no other file.
void CheckDataSettings(const Job& job);

/// All of data.train. It comes before the net, whose input it may shape.
Dataset LoadTrainingSet(const Job& job);

/// Loads the other sets, splits off the validation samples, and fits the preprocessing to the rest.
JobData PrepareData(const Job& job, const Dataset& training_set, const Net& net);

}  // namespace singa
