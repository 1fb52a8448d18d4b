#pragma once

#include <span>
#include <vector>

namespace singa {

/// How well scores put one class's samples, the positives, above all others. It holds one step for
/// each distinct score of a positive, so the negatives are never sorted.
class Ranking {
 public:
  struct Point {
    double x, y;
  };

  /// A sample is a positive if its mark is not 0. One whose weight is 0 does not count.
  Ranking(std::span<const double> scores, std::span<const double> marks,
          std::span<const double> weights);

  /// Whether there are both positives and negatives, which all below need.
  bool defined() const { return positives_ > 0 && negatives_ > 0; }
  /// The positives' share of all samples.
  double prevalence() const { return positives_ / (positives_ + negatives_); }

  /// The chance that a positive scores higher than a negative, where a tie counts half.
  double Auc() const;
  /// The true positive rate against the false positive rate, from (0, 0) to (1, 1).
  std::vector<Point> Roc() const;
  /// The precision against the recall, as a staircase whose area is the average precision.
  std::vector<Point> PrecisionRecall() const;

 private:
  struct Step {
    double score;
    /// The weights of the samples that have this score.
    double positives = 0, tied_negatives = 0;
    /// That of the negatives between this step and the one before.
    double higher_negatives = 0;
  };

  std::vector<Step> steps_;  // The highest first.
  double positives_ = 0, negatives_ = 0;
};

/// The area below a curve whose x never falls.
double AreaUnder(std::span<const Ranking::Point> curve);

}  // namespace singa
