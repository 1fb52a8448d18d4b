#include "train/report/baselines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/loss/metric_types.h"
#include "serve/baseline.h"
#include "train/report/class_counts.h"
#include "train/report/findings.h"
#include "train/report/html.h"

namespace singa {

std::optional<Baseline> Baselines::For(const Model& model, const std::string& name,
                                       const Dataset& set) {
  const auto [entry, is_new] = known_.try_emplace(name);
  if (!is_new) return entry->second;
  const Question question = Question::Of(model, set.targets());
  // A set of labels may judge a net that learns rows of values, or sequences may differ in length.
  const Question learnt = Question::Of(model, train_.targets());
  if (question.kind == Question::kOther || question.width != learnt.width ||
      question.classifies() != learnt.classifies())
    return std::nullopt;
  if (prediction_.empty()) prediction_ = MeanPrediction(learnt, train_);
  return entry->second = {prediction_, EvaluateConstant(question, prediction_, set)};
}

namespace html {
namespace {

std::string BaselineName(const RunReport& run, const Findings& findings) {
  const std::vector<double>& prediction = findings.baseline->prediction;
  if (!findings.metrics.accuracy)
    return prediction.size() == 1 ? "Always the mean, " + Number(prediction[0])
                                  : "Always the means";
  if (JudgesEachLabel(findings.data.targets(), run.job.loss()))
    return "Always each label’s usual answer";
  const size_t commonest = std::ranges::max_element(prediction) - prediction.begin();
  return fmt::format("Always <bdi>{}</bdi>", ClassName(run.model, commonest, 24));
}

}  // namespace

std::string BaselineCard(const RunReport& run, const Findings& findings) {
  if (!findings.baseline) return "";
  Cells head = {""};
  std::vector<Cells> rows = {{"<b>This model</b>"}, {BaselineName(run, findings)}};
  for (const MetricType& type : kMetricTypes) {
    const std::optional<double> own = type.of(findings.metrics);
    const std::optional<double> trivial = type.of(findings.baseline->metrics);
    if (&type == FindMetric("loss") || !own || !trivial) continue;
    const auto text = [&](double value) {
      if (&type == FindMetric("accuracy")) return Percent(value, 2);
      return type.best == MetricType::kHighest ? OutOfOne(value) : Number(value);
    };
    head.emplace_back(type.title);
    rows[0].push_back("<b>" + text(*own) + "</b>");
    rows[1].push_back(text(*trivial));
  }
  std::string note = findings.metrics.accuracy
                         ? "The baseline answers what is commonest in the training set."
                         : "The baseline predicts the training set’s mean.";
  if (!findings.data.weights().empty()) {
    note +=
        " Metrics and curves use the samples’ weights. In the other cards each sample counts "
        "once.";
  }
  return Row(Card("Against a baseline", note, Table(head, rows, 1)));
}

}  // namespace html
}  // namespace singa
