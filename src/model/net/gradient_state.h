#pragma once

#include <optional>
#include <vector>

#include "model/net/predictor.h"
#include "model/net/training_clock.h"

namespace singa {

/// Training in separate calls, and what lies between them: the Forwards that wait for a Backward,
/// and the gradients that wait for an Update. The members are those of Net.
class GradientState {
 public:
  GradientState(const Predictor& predictor, Updater& updater, TrainingClock& clock)
      : predictor_(predictor), updater_(updater), clock_(clock) {}

  Tensor Forward(const std::vector<Tensor>& inputs);
  std::vector<Tensor> Backward(const Tensor& dy, bool input_gradients);
  Tensor Call(int flag, const std::vector<Tensor>& inputs);

  /// Those from Backward, plus those that the leaves have from traces.
  std::vector<Tensor> Gradients() const;
  std::vector<Tensor> TakeGradients();
  void Update(const Progress& progress);

  /// Drops the waiting Forwards and the gradients.
  void Clear();
  /// The same, but the leaves keep theirs.
  void Reset();
  void RequireNoForwards(const char* action) const;

 private:
  /// Makes a Forward's changes to statistics, or keeps them for the update.
  void Settle(const Pending& due);
  void DropGradients();

  const Predictor& predictor_;
  Updater& updater_;
  TrainingClock& clock_;
  std::vector<Tape> tapes_;
  std::optional<std::vector<Tensor>> gradients_;
  Pending pending_;
};

}  // namespace singa
