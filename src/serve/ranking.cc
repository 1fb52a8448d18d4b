#include "serve/ranking.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace singa {

Ranking::Ranking(std::span<const double> scores, std::span<const double> marks,
                 std::span<const double> weights) {
  std::vector<std::pair<double, double>> positives;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (marks[i] != 0 && weights[i] > 0) positives.emplace_back(scores[i], weights[i]);
  }
  std::ranges::sort(positives, std::greater());
  for (const auto& [score, weight] : positives) {
    if (steps_.empty() || steps_.back().score != score) steps_.push_back({score});
    steps_.back().positives += weight;
    positives_ += weight;
  }
  for (size_t i = 0; i < scores.size(); ++i) {
    if (marks[i] != 0) continue;
    negatives_ += weights[i];
    if (steps_.empty() || scores[i] < steps_.back().score) continue;
    Step& step = *std::ranges::lower_bound(steps_, scores[i], std::greater(), &Step::score);
    (step.score == scores[i] ? step.tied_negatives : step.higher_negatives) += weights[i];
  }
}

// Without weights every sum is exact, so equal rankings give equal bits.
double Ranking::Auc() const {
  double lost = 0;
  for (double passed = 0; const Step& step : steps_) {
    passed += step.higher_negatives;
    lost += step.positives * (passed + step.tied_negatives / 2);
    passed += step.tied_negatives;
  }
  return std::max(1 - lost / (positives_ * negatives_), 0.0);
}

std::vector<Ranking::Point> Ranking::Roc() const {
  std::vector<Point> curve = {{0, 0}};
  for (Point at = {0, 0}; const Step& step : steps_) {
    at.x += step.higher_negatives / negatives_;
    curve.push_back(at);
    at = {at.x + step.tied_negatives / negatives_, at.y + step.positives / positives_};
    curve.push_back(at);
  }
  curve.push_back({1, 1});
  return curve;
}

std::vector<Ranking::Point> Ranking::PrecisionRecall() const {
  std::vector<Point> curve;
  for (double found = 0, chosen = 0; const Step& step : steps_) {
    const double before = std::exchange(found, found + step.positives);
    chosen += step.positives + step.tied_negatives + step.higher_negatives;
    curve.push_back({before / positives_, found / chosen});
    curve.push_back({found / positives_, found / chosen});
  }
  return curve;
}

double AreaUnder(std::span<const Ranking::Point> curve) {
  double area = 0;
  for (size_t i = 1; i < curve.size(); ++i)
    area += (curve[i].x - curve[i - 1].x) * (curve[i].y + curve[i - 1].y) / 2;
  return area;
}

}  // namespace singa
