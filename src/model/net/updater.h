#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/net/constraints.h"
#include "model/net/plan.h"

namespace singa {

/// What changes a graph's parameters: the net's optimizer, those of single layers, the running
/// statistics and the constraints.
class Updater {
 public:
  explicit Updater(const Graph& graph) : graph_(graph) {}

  /// The net's, or null.
  const std::shared_ptr<Optimizer>& optimizer() const { return optimizer_; }
  void SetOptimizer(std::shared_ptr<Optimizer> optimizer);
  void RequireOptimizer() const;
  /// Gives the optimizers the settings of the parameters from this one on.
  void Register(size_t first_param);
  /// What updates a parameter, or null.
  Optimizer* OptimizerOf(size_t param) const;
  /// Null removes it.
  void SetProjection(size_t param, std::function<void(Tensor&)> projection);

  /// See Net::TrainingState.
  std::map<std::string, Tensor> State();
  /// Changes whenever a recording of Apply would go stale.
  uint64_t revision() const;
  /// The part that is a user's code, or nothing.
  std::string UsersPart() const;

  /// Begins a step of the optimizers and runs `work`. The step counts unless that throws.
  void Advance(const Progress& progress, const std::shared_ptr<Device>& device,
               const std::function<void()>& work);
  /// Whether UpdateEarly is possible and worth while: the parameters are many, the optimizers are
  /// ours, and none of them needs all gradients at once.
  bool CanUpdateEarly() const;
  /// Calls backward(early), and updates the parameters whose gradients it gives to `early` as they
  /// come. Such a gradient is still in the cache, and its memory is free for the next.
  void UpdateEarly(const Tensor& halted,
                   const std::function<void(std::function<void(size_t, Tensor)>)>& backward);
  /// The optimizers, then the running statistics, then the constraints. If it throws, or `halted`
  /// is set, nothing has changed.
  void Apply(const std::vector<Tensor>& gradients, const Pending& due, const Tensor& halted);

 private:
  std::vector<Optimizer*> Optimizers() const;
  /// Each optimizer's step for those of its parameters that have a gradient.
  void Optimize(const std::vector<Tensor>& values, const std::vector<Tensor>& gradients,
                const Tensor& halted);

  const Graph& graph_;
  std::shared_ptr<Optimizer> optimizer_;
  std::map<size_t, std::shared_ptr<Optimizer>> layer_optimizers_;  // By node.
  Constraints constraints_;
};

}  // namespace singa
