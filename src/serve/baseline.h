// The trivial model, which gives every sample the same prediction.
#pragma once

#include <vector>

#include "data/dataset.h"
#include "serve/question.h"

namespace singa {

/// The best such prediction for a set: each value's mean, or each class's or label's share. The
/// question is not kOther.
std::vector<double> MeanPrediction(const Question& question, const Dataset& set);

/// What `prediction` scores on a set: the metrics that any model has there, but for the loss.
Metrics EvaluateConstant(const Question& question, const std::vector<double>& prediction,
                         const Dataset& set);

}  // namespace singa
