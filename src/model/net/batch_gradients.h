#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "model/net/predictor.h"
#include "model/net/training_clock.h"

namespace singa {

/// The gradients and the score of one batch, which a training step finds part by part.
class BatchGradients {
 public:
  /// `target` is that of all this process's `samples`, as the Objective takes it. So are the
  /// `weights`, which may be empty.
  BatchGradients(const Predictor& predictor, TrainingClock& clock, const Tensor& target,
                 const Tensor& weights, size_t samples);
  BatchGradients(const BatchGradients&) = delete;
  BatchGradients& operator=(const BatchGradients&) = delete;
  /// Drops what Forward saved, if no Backward has followed.
  ~BatchGradients();

  /// Runs the next part, which ends before the sample `end`, forward and through the loss. Then
  /// score() includes it. `whole` says that no process has another part.
  void Forward(const std::vector<Tensor>& inputs, const RandomKey& key, size_t end, bool whole);
  /// Adds that part's gradients to the sums. After the `last` part they, and the score, are those
  /// of all processes. `early` is as in BackwardOptions.
  void Backward(bool last, std::function<void(size_t, Tensor)> early);

  /// The samples of the batch that other processes have.
  size_t samples_elsewhere() const { return whole_.share.total - whole_.share.size(); }
  const Score& score() const { return score_; }
  /// One for each of the graph's parameters.
  const std::vector<Tensor>& sums() const { return sums_; }
  const Pending& pending() const { return pending_; }

 private:
  /// The last layer, if its work can be done together with the loss's.
  const Graph::Node* FindFusedHead() const;
  Score Rate(const Tensor& output, const Tensor& target);

  const Predictor& predictor_;
  TrainingClock& clock_;
  const Objective objective_;
  const Tensor& target_;
  const Tensor& weights_;
  const Graph::Node* head_;
  const Plan& plan_;
  const Tape whole_;
  const Averaging averaging_;

  size_t done_ = 0;  // Samples.
  std::optional<Tape> tape_;
  Score score_;
  std::vector<Tensor> sums_;
  Pending pending_;
};

}  // namespace singa
