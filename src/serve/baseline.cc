#include "serve/baseline.h"

#include <algorithm>

#include "serve/scorecard.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

Scorecard CardOfConstant(const Question& question, const std::vector<double>& prediction,
                         const Dataset& set) {
  Scorecard card(question, set.targets(), set.weights());
  const Tensor row = Tensor::From({1, question.width}, prediction);
  const size_t step = (size_t{1} << 20U) / question.width + 1;
  for (size_t begin = 0; begin < set.size(); begin += step) {
    const size_t end = std::min(set.size(), begin + step);
    card.Add(Expand(row, {static_cast<int64_t>(end - begin), -1}), set.ReadTargets(begin, end),
             set.ReadWeights(begin, end));
  }
  return card;
}

}  // namespace

std::vector<double> MeanPrediction(const Question& question, const Dataset& set) {
  return CardOfConstant(question, std::vector<double>(question.width), set).MeanTargets();
}

Metrics EvaluateConstant(const Question& question, const std::vector<double>& prediction,
                         const Dataset& set) {
  const Scorecard card = CardOfConstant(question, prediction, set);
  Metrics metrics = {set.size()};
  card.Fill(&metrics);
  if (question.classifies() && card.weight() > 0) metrics.accuracy = card.Accuracy();
  return metrics;
}

}  // namespace singa
