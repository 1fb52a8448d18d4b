// From a job to its data. Errors give their place in the job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/batch_stream.h"
#include "data/formats.h"
#include "job/pretrained.h"
#include "singa-like/train/job.h"

namespace singa {

/// A job's data, checked against its net.
struct JobData {
  Dataset train;
  std::optional<Dataset> validation;
  std::optional<Dataset> test;
  ModelInfo info;
  /// What was made of it, for the user.
  std::vector<std::string> description;
  /// Where there is one, it gives the samples, and `train` or `validation` is its first batch.
  std::optional<BatchStream> train_stream = {}, validation_stream = {};
};

/// The checks of `data`, and of what is done with it, that need no net and no other file.
void CheckDataSettings(const Job& job);

/// All of data.train. It comes before the net, whose input it may shape. A table or a text is not
/// fitted if `resumed` says how to read it.
FittedData LoadTrainingSet(const Job& job, Group& group = *Group::Alone(),
                           const std::optional<ModelInfo>& resumed = {},
                           const Base& base = nullptr);

/// Loads the other sets, splits off the validation samples, fits the preprocessing to the rest, and
/// gives the net's loss its balanced class weights.
JobData PrepareData(const Job& job, FittedData fitted, Net* net, Group& group);

}  // namespace singa
