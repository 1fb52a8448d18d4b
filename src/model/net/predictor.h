#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "model/loss/objective.h"
#include "model/net/plan.h"

namespace singa {

/// Evaluates a graph: it checks the inputs, keeps the plans, and scores the output by the loss. Any
/// number of threads may call the const members at once.
class Predictor {
 public:
  Predictor(const Graph& graph, const NetOptions& options) : graph_(graph), options_(options) {}

  const Graph& graph() const { return graph_; }
  const NetOptions& options() const { return options_; }

  /// The shape of the one batch that can feed all inputs; see Net::input_shape.
  Shape JoinedShape() const;
  /// One batch for each input, after checking them, on the net's device and in the input's type.
  /// Only those of a trace may require a gradient.
  std::vector<Tensor> Conform(const std::vector<Tensor>& inputs, bool traced = false) const;

  /// The plan for one of the graph's values, made on first use.
  const Plan& PlanFor(size_t value) const;
  const Plan& PlanForOutput() const { return PlanFor(graph_.output()); }
  /// The plan for what the loss reads: the output, or the link's input.
  const Plan& PlanForLoss() const;
  /// For when the layers, the device or the type have changed.
  void DropPlans() { plans_.clear(); }

  /// Null if there is none.
  const std::shared_ptr<Loss>& loss() const { return loss_; }
  void set_loss(std::shared_ptr<Loss> loss) { loss_ = std::move(loss); }
  Loss& RequireLoss() const;
  /// The last layer, if it is the loss's canonical link.
  Layer* Link() const;
  /// What a batch scores in evaluation.
  Score Rate(const std::vector<Tensor>& inputs, const Tensor& target,
             Tensor* prediction = nullptr) const;

 private:
  std::vector<Tensor> CutIntoInputs(const Tensor& joined) const;

  const Graph& graph_;
  const NetOptions& options_;
  std::shared_ptr<Loss> loss_;
  mutable std::mutex mutex_;
  mutable std::map<size_t, Plan> plans_;
};

}  // namespace singa
