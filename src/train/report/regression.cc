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
/// Of several named targets, so many have charts, and so many a line of figures.
constexpr size_t kTargetsCharted = 8;
constexpr size_t kTargetsListed = 50;
/// A net with many outputs is judged by as many samples as have this many values.
constexpr size_t kValuesJudged = size_t{1} << 22U;

/// Predicted and true values, of all outputs or `only` one.
struct Comparison {
  Comparison(const Findings& findings, const LossConf& loss, std::optional<size_t> only = {})
      : outputs(only ? 1 : findings.predictions.Size() / findings.data.size()),
        samples(std::clamp<size_t>(kValuesJudged / outputs, 1, findings.data.size())),
        truth(Read(findings.data.targets(), only)),
        predicted(Read(findings.predictions, only)) {
    const std::vector<TargetMetrics>& targets = findings.metrics.targets;
    for (size_t i = 0; i < truth.size(); ++i) {
      if (truth[i] == IgnoredLabel(loss)) continue;
      counted.push_back(i);
      errors.push_back(predicted[i] - truth[i]);
      // Named targets have units of their own.
      const double usual = targets.size() == outputs ? targets[i % outputs].rmse : 1;
      worst.Add({std::abs(errors.back()) / (usual > 0 ? usual : 1), i / outputs, i % outputs});
    }
  }

  std::vector<double> Read(const Tensor& all, std::optional<size_t> only) const {
    const Tensor rows = SliceRows(all, 0, samples);
    return (only ? SliceOn(AsRows(rows), *only, *only + 1, 1) : rows).ToVector<double>();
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

std::string ScatterCard(const Comparison& values, const std::string& title,
                        std::optional<double> r2, size_t most) {
  const size_t count = values.counted.size();
  const size_t shown = std::min(count, most);
  std::vector<Point> points;
  for (size_t i = 0; i < shown; ++i) {
    // An even spread could meet the same output of every sample.
    const size_t place = shown < count ? (i * count / shown + i % values.outputs) % count : i;
    points.push_back(values.At(values.counted[place]));
  }
  std::string note = r2 ? fmt::format("R² {}.", Number(*r2)) : "";
  if (shown < count) {
    for (const Miss& miss : values.worst.misses()) points.push_back(values.At(miss));
    note +=
        fmt::format(" It shows {} of {}, and the worst.", Grouped(shown), Count(count, "value"));
  }
  return Card(title, note, ScatterChart(points));
}

std::string SpreadCard(const Comparison& values, const std::string& title) {
  double mean = 0;
  double absolute = 0;
  for (const double error : values.errors) {
    mean += error / values.errors.size();
    absolute += std::abs(error) / values.errors.size();
  }
  return Card(title,
              fmt::format("Mean absolute error {}, mean error {}.", Number(absolute), Number(mean)),
              Histogram(values.errors, "predicted − true"));
}

std::string TargetName(const TargetMetrics& target) {
  return "<bdi>" + Escape(target.name, 32) + "</bdi>";
}

std::string TargetsCard(const Findings& findings) {
  const std::vector<TargetMetrics>& targets = findings.metrics.targets;
  Cells head = {"Target", "RMSE", "MAE", "R²"};
  if (findings.baseline) head.emplace_back("Baseline’s RMSE");
  std::vector<Cells> rows;
  for (size_t i = 0; i < std::min(targets.size(), kTargetsListed); ++i) {
    Cells& row =
        rows.emplace_back(Cells{TargetName(targets[i]), Number(targets[i].rmse),
                                Number(targets[i].mae), OutOfOne(targets[i].r2.value_or(NAN))});
    if (findings.baseline) row.push_back(Number(findings.baseline->metrics.targets.at(i).rmse));
  }
  std::string note = "Each in its own units.";
  if (rows.size() < targets.size())
    note += fmt::format(" These are the first {} of {}.", rows.size(), Grouped(targets.size()));
  return Card("Each target", note, Table(head, rows, 1));
}

std::string ErrorCharts(const Comparison& all, const RunReport& run, const Findings& findings) {
  const std::vector<TargetMetrics>& targets = findings.metrics.targets;
  if (targets.empty()) {
    return Row(ScatterCard(all, "Predicted against true", findings.metrics.r2, kPointsShown) +
               SpreadCard(all, "Errors"));
  }
  std::string rows = Row(TargetsCard(findings));
  for (size_t i = 0; i < std::min(targets.size(), kTargetsCharted); ++i) {
    const Comparison one(findings, run.job.loss(), i);
    const std::string name = TargetName(targets[i]);
    rows +=
        Row(ScatterCard(one, name + ": predicted against true", targets[i].r2, kPointsShown / 3) +
            SpreadCard(one, name + ": errors"));
  }
  return rows;
}

std::string LargestErrorsCard(const Comparison& values, const RunReport& run,
                              const Findings& findings) {
  const std::vector<TargetMetrics>& targets = findings.metrics.targets;
  std::vector<Mistake> mistakes;
  for (const Miss& miss : values.worst.misses()) {
    if (miss.badness == 0) break;
    const auto [truth, predicted] = values.At(miss);
    // Enough digits to tell the two apart.
    const auto exact = [error = std::abs(predicted - truth)](double value) {
      return std::abs(value) > 100 * error ? fmt::format("{:.10g}", value) : Number(value);
    };
    std::string output = values.outputs > 1 ? fmt::format(" (output {})", miss.output) : "";
    if (!targets.empty()) output = " (" + TargetName(targets[miss.output]) + ")";
    mistakes.push_back(
        {miss.sample, exact(truth) + output, exact(predicted),
         fmt::format("{}{}", predicted > truth ? "+" : "", Number(predicted - truth))});
  }
  return MistakesCard("Largest errors",
                      targets.empty()
                          ? "In the target's units."
                          : "In each target's units, and ranked as multiples of its RMSE.",
                      "Error", mistakes, run, findings);
}

}  // namespace

std::string RegressionCards(const RunReport& run, const Findings& findings) {
  const Comparison values(findings, run.job.loss());
  if (values.counted.empty()) return "";
  const std::string part =
      values.samples < findings.data.size()
          ? fmt::format("<p class=note>By the first {}.</p>", Count(values.samples, "sample"))
          : "";
  return part + ErrorCharts(values, run, findings) + ImportanceCard(run, findings.importance) +
         Row(LargestErrorsCard(values, run, findings));
}

}  // namespace singa::html
