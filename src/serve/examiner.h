#pragma once

#include <vector>

#include "model/loss/objective.h"
#include "serve/scorecard.h"

namespace singa {

/// What Model::Rate found for its samples [begin, end).
struct RatedPart {
  size_t begin, end;
  /// These two are in the net's units.
  Score score;
  Metrics metrics;
  /// What Predict gives, on the net's device. Empty unless it was asked for.
  Tensor outputs;
};

/// Evaluates a model on a set that comes in parts, and perhaps in several processes.
class Examiner {
 public:
  /// `targets` and `weights` are those of the whole set. There may be no weights, and no targets
  /// where those are too large to hold: then there are only the metrics that the loss gives.
  Examiner(Model model, const Tensor& targets, const Tensor& weights = {});

  /// Takes some samples as Model::Evaluate does, with their weights if the set has any.
  void Add(const std::vector<Tensor>& inputs, const Tensor& targets, const Tensor& weights = {},
           Tensor* outputs = nullptr);
  /// Takes in what the other processes were given.
  void Join(Group& group);
  Metrics Result() const;
  /// Whether the metrics of the samples so far include an accuracy.
  bool has_accuracy() const { return has_accuracy_; }

 private:
  void AddPart(const RatedPart& part, const Tensor& targets, const Tensor& weights);

  Model model_;
  Scorecard card_;
  Metrics means_;  // In which every sample counts the same.
  bool has_accuracy_ = false;
  bool weighted_;
  // Over all samples, or their tokens or pixels.
  double weighted_count_ = 0, weighted_losses_ = 0, weighted_hits_ = 0;
};

}  // namespace singa
