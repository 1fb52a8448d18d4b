// A model's predictions for files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/formats.h"
#include "singa-like/io/model.h"

namespace singa {

/// Reads and checks each source, without targets. A folder stands for the images under it, or if
/// there are none for all its files that are not hidden, in the order of their paths. `conf` and
/// `threads` are as in ReadRequest.
std::vector<Dataset> ReadInputs(const std::vector<SourceConf>& sources, const Model& model,
                                const DataConf& conf = {}, size_t threads = 0);

/// Model::Predict for the samples of all `sets`, of which there is at least one.
Tensor PredictAll(const Model& model, std::span<const Dataset> sets, const std::string& layer = "");

/// Model::Evaluate for a set. `predictions`, if given, receives the probabilities where the metrics
/// have an accuracy, and else the outputs, [samples, values]. A group shares out the work, and
/// all its processes get the whole result.
Metrics Evaluate(const Model& model, const Dataset& set, Tensor* predictions = nullptr,
                 Group& group = *Group::Alone());

/// Whether the net's loss reads its output as classes, and not as values.
bool HasProbabilities(const Net& net);

/// The positions of the `count` highest values, the highest first. Ties go to the first.
std::vector<size_t> TopClasses(const std::vector<double>& probabilities, size_t count);

}  // namespace singa
