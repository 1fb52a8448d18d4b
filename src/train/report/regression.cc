#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "model/loss/targets.h"
#include "train/report/charts.h"
#include "train/report/findings.h"
#include "train/report/grouped.h"
#include "train/report/html.h"
#include "train/report/mistakes.h"

namespace singa::html {
namespace {

constexpr size_t kPointsShown = 1500;
/// A net with many outputs is judged by as many samples as have this many values.
constexpr size_t kValuesJudged = size_t{1} << 22U;

/// Predicted and true values, output by output.
struct Comparison {
  Comparison(const Findings& findings, const LossConf& loss)
      : outputs(findings.predictions.Size() / findings.data.size()),
        samples(std::clamp<size_t>(kValuesJudged / outputs, 1, findings.data.size())),
        truth(SliceRows(findings.data.targets(), 0, samples).ToVector<double>()),
        predicted(SliceRows(findings.predictions, 0, samples).ToVector<double>()) {
    for (size_t i = 0; i < truth.size(); ++i) {
      if (truth[i] == IgnoredLabel(loss)) continue;
      counted.push_back(i);
      errors.push_back(predicted[i] - truth[i]);
      worst.Add({std::abs(errors.back()), i / outputs, i % outputs});
    }
  }

  Point At(size_t i) const { return {truth[i], predicted[i]}; }
  Point At(const Miss& miss) const { return At(miss.sample * outputs + miss.output); }

  size_t outputs;
  size_t samples;
  std::vector<double> truth, predicted;
  /// The places in these that are not ignored, and their errors.
  std::vector<size_t> counted;
  std::vector<double> errors;
  WorstMisses worst;
};

/// R² = 1 − Σ(y − t)²/Σ(t − its output's mean)², or NaN for constant targets.
double ExplainedShare(const Comparison& values) {
  const size_t samples = values.counted.size() / values.outputs;
  std::vector<long double> sums(values.outputs);
  for (const size_t i : values.counted) sums[i % values.outputs] += values.truth[i];
  long double residual = 0;
  long double total = 0;
  for (const size_t i : values.counted) {
    const long double truth = values.truth[i];
    const long double error = values.predicted[i] - truth;
    const long double spread = truth - static_cast<double>(sums[i % values.outputs] / samples);
    residual += error * error;
    total += spread * spread;
  }
  return total > 0 ? static_cast<double>(1 - residual / total) : NAN;
}

std::string ScatterCard(const Comparison& values) {
  const size_t count = values.counted.size();
  const size_t shown = std::min(count, kPointsShown);
  std::vector<Point> points;
  for (size_t i = 0; i < shown; ++i) {
    // An even spread could meet the same output of every sample.
    const size_t place = shown < count ? (i * count / shown + i % values.outputs) % count : i;
    points.push_back(values.At(values.counted[place]));
  }
  std::string note = fmt::format("R² {}.", Number(ExplainedShare(values)));
  if (shown < count) {
    for (const Miss& miss : values.worst.misses()) points.push_back(values.At(miss));
    note +=
        fmt::format(" It shows {} of {}, and the worst.", Grouped(shown), Count(count, "value"));
  }
  return Card("Predicted against true", note, ScatterChart(points));
}

std::string SpreadCard(const Comparison& values) {
  double mean = 0;
  double absolute = 0;
  for (const double error : values.errors) {
    mean += error / values.errors.size();
    absolute += std::abs(error) / values.errors.size();
  }
  return Card("Errors",
              fmt::format("Mean absolute error {}, mean error {}.", Number(absolute), Number(mean)),
              Histogram(values.errors, "predicted − true"));
}

std::string LargestErrorsCard(const Comparison& values, const Dataset& data) {
  std::vector<Mistake> mistakes;
  for (const Miss& miss : values.worst.misses()) {
    if (miss.badness == 0) break;
    const auto [truth, predicted] = values.At(miss);
    // Enough digits to tell the two apart.
    const auto exact = [&miss](double value) {
      return std::abs(value) > 100 * miss.badness ? fmt::format("{:.10g}", value) : Number(value);
    };
    const std::string output = values.outputs > 1 ? fmt::format(" (output {})", miss.output) : "";
    mistakes.push_back(
        {miss.sample, exact(truth) + output, exact(predicted),
         fmt::format("{}{}", predicted > truth ? "+" : "", Number(predicted - truth))});
  }
  return MistakesCard("Largest errors", "In the target's units.", "Error", mistakes, data);
}

}  // namespace

std::string RegressionCards(const RunReport& run, const Findings& findings) {
  const Comparison values(findings, run.job.loss());
  if (values.counted.empty()) return "";
  const std::string part =
      values.samples < findings.data.size()
          ? fmt::format("<p class=note>By the first {}.</p>", Count(values.samples, "sample"))
          : "";
  return part + Row(ScatterCard(values) + SpreadCard(values)) +
         Row(LargestErrorsCard(values, findings.data));
}

}  // namespace singa::html
