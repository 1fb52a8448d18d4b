// The ROC and precision-recall curves of a classifier.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "serve/scorecard.h"
#include "train/report/charts.h"
#include "train/report/findings.h"
#include "train/report/html.h"

namespace singa::html {
namespace {

constexpr size_t kClassCurvesShown = 20;
constexpr size_t kMeanCurveSteps = 200;

/// The height of a curve over x from 0 to 1, at the top of any step there.
double HeightAt(std::span<const Point> curve, double x) {
  const auto next = std::ranges::upper_bound(curve, x, {}, &Point::x);
  if (next == curve.end()) return curve.back().y;
  const Point& last = *(next - 1);
  return std::lerp(last.y, next->y, (x - last.x) / (next->x - last.x));
}

/// One kind of curve for each class that has one, and their mean.
class CurveFamily {
 public:
  explicit CurveFamily(const char* area_name) : area_name_(area_name) {}

  void Add(const std::string& name, const std::vector<Point>& curve) {
    starts_ += curve.front().y;
    for (size_t i = 0; i < heights_.size(); ++i)
      heights_[i] += HeightAt(curve, static_cast<double>(i) / kMeanCurveSteps);
    const double area = AreaUnder(curve);
    areas_ += area;
    members_.push_back({area, {Label(name, area), Thinned(curve, 0.004)}});
  }

  /// The mean, and then the classes from the weakest on.
  std::vector<Trace> Traces() {
    if (members_.size() == 1) return {members_[0].trace};
    const auto count = static_cast<double>(members_.size());
    Trace mean = {Label("mean", areas_ / count), {{0, starts_ / count}}};
    for (size_t i = 0; i < heights_.size(); ++i)
      mean.points.push_back({static_cast<double>(i) / kMeanCurveSteps, heights_[i] / count});
    std::ranges::stable_sort(members_, {}, &Member::area);
    std::vector<Trace> traces = {mean};
    for (size_t i = 0; i < std::min(members_.size(), kClassCurvesShown); ++i)
      traces.push_back(members_[i].trace);
    traces[1].name = "weakest: " + traces[1].name;
    return traces;
  }

 private:
  struct Member {
    double area;
    Trace trace;
  };

  std::string Label(const std::string& name, double area) const {
    return fmt::format("{}, {} {}", name, area_name_, OutOfOne(area));
  }

  const char* area_name_;
  std::vector<Member> members_;
  std::vector<double> heights_ = std::vector<double>(kMeanCurveSteps + 1);
  double starts_ = 0, areas_ = 0;
};

}  // namespace

std::string RankingCards(const RunReport& run, const Findings& findings, const Question& question) {
  if (!question.ranks()) return "";
  const Dataset& set = findings.data;
  Scorecard card(question, set.targets(), set.weights());
  card.Add(findings.predictions, set.targets(), set.weights());
  CurveFamily roc("AUC");
  CurveFamily precision("average precision");
  double prevalences = 0;
  size_t count = 0;
  for (size_t i = question.first_judged(); i < question.width; ++i) {
    const Ranking ranking = card.RankingOf(i);
    if (!ranking.defined()) continue;
    roc.Add(ClassName(run.model, i, 24), ranking.Roc());
    precision.Add(ClassName(run.model, i, 24), ranking.PrecisionRecall());
    prevalences += ranking.prevalence();
    ++count;
  }
  if (count == 0) return "";
  const double chance = prevalences / static_cast<double>(count);
  return Row(
      SharesCard("ROC curve", roc.Traces(), {0, 1}, "false positive rate", "true positive rate") +
      SharesCard("Precision and recall", precision.Traces(), {chance, chance}, "recall",
                 "precision"));
}

}  // namespace singa::html
