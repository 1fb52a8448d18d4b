#pragma once

#include <array>
#include <vector>

#include "serve/question.h"
#include "serve/ranking.h"
#include "singa-like/core/group.h"

namespace singa {

/// The metrics that follow from predictions and targets alone: AUC and F1, or RMSE, MAE and R². It
/// takes a set in parts, and the result is that of the whole. It keeps a few sums for each output,
/// and the predictions themselves only for an AUC.
class Scorecard {
 public:
  /// `targets` and `weights`, which may be empty, are those of the whole set.
  Scorecard(Question question, const Tensor& targets, const Tensor& weights);

  /// `predictions` are [samples, width], on any device: values in the targets' units, or
  /// probabilities. Where the question does not rank, any scores will do for choosing one class.
  /// A question of the kind kOther takes none.
  void Add(const Tensor& predictions, const Tensor& targets, const Tensor& weights);
  /// Takes in what the other processes were given.
  void Join(Group& group);

  /// Sets those metrics that are defined.
  void Fill(Metrics* metrics) const;
  /// Of one class or label against the rest, if the question ranks.
  Ranking RankingOf(size_t output) const;
  /// The weighted share of the classes, or of the single labels, that are right.
  double Accuracy() const;
  /// Each value's mean, or each class's or label's share of the samples.
  std::vector<double> MeanTargets() const;

  const Question& question() const { return question_; }
  /// Of all samples so far.
  double weight() const { return weight_; }

 private:
  // Each is a weighted sum over the samples, for every output.
  enum ClassSum { kActual, kPredicted, kRight };
  enum ValueSum { kAbsoluteError, kSquaredError, kSpread, kSquaredSpread };
  /// On the host, with a row for each sample. `truth` has its class, or a mark for each label.
  struct Ranked {
    Tensor scores, truth, weights;
  };

  void AddClasses(const Tensor& scores, const std::vector<int>& truth,
                  const std::vector<double>& weights);
  /// For labels and values. `weights` are [samples, 1], or empty where all are 1.
  void AddRows(const Tensor& predictions, const Tensor& targets, const Tensor& weights);
  void Accumulate(size_t sum, const Tensor& more);
  std::vector<double> Read(size_t sum) const { return sums_.at(sum).ToVector<double>(); }
  void FillClasses(Metrics* metrics) const;
  void FillValues(Metrics* metrics) const;

  Question question_;
  double weight_ = 0;
  std::array<Tensor, 4> sums_;
  /// The spread is measured from the first sample that counts. So a large mean costs no digits, and
  /// the spread of a constant target is exactly 0.
  Tensor origin_;
  std::vector<Ranked> ranked_;
};

}  // namespace singa
