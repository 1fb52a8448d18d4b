// A model's predictions for files.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/formats.h"
#include "singa-like/io/model.h"

namespace singa {

/// Reads and checks the InputFilesOf each source, without targets. The last three are as in
/// ReadRequest.
std::vector<Dataset> ReadInputs(const std::vector<SourceConf>& sources, const Model& model,
                                const DataConf& conf = {}, size_t threads = 0,
                                KeptColumns* kept = nullptr);

/// At most `count` samples, spread evenly over all `sets`, as Model::Predict takes them.
std::vector<Tensor> ReadSpread(std::span<const Dataset> sets, size_t count);

/// What messages call the sample at `position` of a set: its own file, or "FILE: row 3".
std::string SampleName(const Dataset& set, size_t position);

/// Dataset::ForEachPart, in parts so small that the model's outputs for one take little memory,
/// and of at most `limit` samples.
void ForEachModelPart(const Model& model, const Dataset& set,
                      const std::function<void(const std::vector<Tensor>&, size_t, size_t)>& use,
                      size_t limit = SIZE_MAX);

/// Model::Predict for the samples of all `sets`, of which there is at least one.
Tensor PredictAll(const Model& model, std::span<const Dataset> sets, const std::string& layer = "");

/// Model::Evaluate for a set, whose weights count in all metrics but the IoU. `predictions`, if
/// given, receives the probabilities where the metrics have an accuracy, and else the outputs,
/// [samples, values]. A group shares out the work, and all its processes get the whole result, or
/// the NotFiniteError that names the first such sample.
Metrics Evaluate(const Model& model, const Dataset& set, Group& group = *Group::Alone(),
                 Tensor* predictions = nullptr);

/// The same for a model in training, which may have diverged. If it fails on most samples then
/// none of them is to blame, and the result is a loss of NaN without any other metric.
Metrics EvaluateInTraining(const Model& model, const Dataset& set, Group& group,
                           Tensor* predictions);

/// Whether the model's accuracy on these targets can differ from the share of samples for which its
/// whole answer is right: that of a binary loss counts each output apart.
bool NeedsExactMatch(const Model& model, const Tensor& targets);
/// That share of a set, from Evaluate's `predictions`.
double ExactMatch(const Model& model, const Tensor& predictions, const Dataset& set);

/// The positions of the `count` highest values, the highest first. Ties go to the first.
std::vector<size_t> TopClasses(std::span<const double> probabilities, size_t count);
/// The labels that a sample has, in the same order.
std::vector<size_t> LabelsOf(std::span<const double> probabilities);

}  // namespace singa
