#include "serve/question.h"

#include <algorithm>
#include <utility>

#include "io/inputs.h"
#include "model/loss/objective.h"
#include "model/loss/reading.h"
#include "serve/output_kind.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

Tensor FirstTargets(const Tensor& targets) {
  constexpr size_t kValuesRead = size_t{1} << 22U;
  if (targets.Size() <= kValuesRead) return targets;
  return SliceRows(targets, 0,
                   std::max<size_t>(kValuesRead * targets.shape(0) / targets.Size(), 1));
}

}  // namespace

Question Question::Of(const Model& model, const Tensor& targets) {
  const Net& net = model.net();
  if (targets.empty() || PredictsTokens(net) || PredictsMasks(net)) return {};
  const Tensor fitted = FitTargets(FirstTargets(targets), net);
  const std::shared_ptr<Loss> loss =
      HasChosenLoss(net) ? net.loss() : LossForTargets(net, model.info(), fitted);
  const LossType* type = TypeOf(loss.get());
  const Shape output = OutputSampleFor(net.output_shape(), fitted);
  if (IsOfPixels(fitted) || (type != nullptr && IsBinaryMask(*type, output))) return {};

  const size_t given = Product(SampleShape(fitted.shape()));
  Question question = {kOther, Product(output), IgnoredLabel(loss->conf())};
  if (!Objective(*loss).Classifies(fitted, question.width)) {
    if (type == nullptr || loss->conf().quantile_size() > 1) return question;
    question.kind = kValues;
    const auto& names = model.info().target_name();
    if (given > 1 && std::cmp_equal(names.size(), given))
      question.target_names.assign(names.begin(), names.end());
  } else if (question.width > 1) {
    question.kind = given > 1 && type != nullptr && type->is_binary() ? kLabels : kClasses;
  } else if (ReadingOf(net, Classes::kKnown).is_binary()) {
    question.kind = kClasses;
    question.width = 2;
  }
  return question;
}

std::vector<double> Question::Weights(const Tensor& targets, const Tensor& weights) const {
  const size_t count = targets.shape(0);
  std::vector<double> each = weights.empty() ? std::vector(count, 1.0) : weights.ToVector<double>();
  if (!ignored || targets.Size() != count) return each;
  for (size_t i = 0; const double target : targets.ToVector<double>())
    each[i++] *= target != *ignored;
  return each;
}

std::vector<int> Question::TrueClasses(const Tensor& targets) const {
  const size_t samples = targets.shape(0);
  if (targets.Size() > samples) return ArgMax(AsRows(targets.AsType(kFloat64)), 1).ToVector<int>();
  std::vector<int> truth;
  truth.reserve(samples);
  for (const double value : targets.ToVector<double>()) {
    const int label = static_cast<int>(width > 2 ? value : value > 0.5);
    truth.push_back(value == ignored ? kNoClass : label);
  }
  return truth;
}

}  // namespace singa
