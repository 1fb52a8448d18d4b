#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/device/replayer.h"
#include "model/loss/objective.h"
#include "model/net/graph.h"
#include "model/net/plan.h"
#include "singa-like/model/net.h"

namespace singa {

/// All that a Net holds. net.cc builds and evaluates it, training.cc finds its gradients, and
/// update.cc applies them.
struct Net::Parts {
  /// The plan for one of the graph's values, made on first use.
  const Plan& PlanFor(size_t value) const;
  /// The batches after checking them, on the net's device and in its type.
  std::vector<Tensor> Conform(const std::vector<Tensor>& inputs) const;
  Loss& RequireLoss() const;
  void RequireOptimizer() const;
  /// Drops what depends on the layers, the device or the type.
  void Invalidate();

  void RequireNoTapes(const char* action) const;
  /// The last layer, if it is the loss's canonical link.
  Layer* Link() const;
  /// The plan for what the loss reads: the output, or the link's input.
  const Plan& PlanForLoss() const;
  /// What a batch scores in evaluation.
  Score Rate(const std::vector<Tensor>& inputs, const Tensor& target,
             Tensor* prediction = nullptr) const;

  void RegisterParams();
  /// What updates a parameter, or null.
  Optimizer* OptimizerOf(size_t param) const;
  std::vector<Optimizer*> Optimizers() const;
  std::map<std::string, Tensor> TrainingState();
  /// Begins a step of the optimizers, runs `work`, and counts the step unless that throws. The
  /// caller has made sure of an optimizer.
  void Advance(const Progress& progress, const std::function<void()>& work);
  /// The optimizers, then the running statistics, then the constraints.
  void ApplyUpdate(const std::vector<Tensor>& param_gradients, const Pending& due,
                   const Tensor& halted);

  /// A key for the next training Forward.
  RandomKey NextKey();
  /// For a training Forward on this many samples of its own.
  Tape NewTape(size_t samples);
  /// A whole step's work on the device.
  void RunStep(const std::vector<Tensor>& inputs, const Tensor& target, const RandomKey& key);
  /// RunStep, through a recording where the device and the net allow one.
  void QueueStep(std::vector<Tensor> inputs, const Tensor& target);
  /// What keeps a step from being recorded, or nothing.
  std::string UsersPart() const;

  NetOptions options;
  Graph graph;
  mutable std::mutex plans_mutex;
  mutable std::map<size_t, Plan> plans;

  std::shared_ptr<Optimizer> optimizer;
  std::map<size_t, std::shared_ptr<Optimizer>> layer_optimizers;  // By node.
  Constraints constraints;
  std::shared_ptr<Loss> loss;
  uint64_t steps = 0;
  uint32_t forwards = 0;  // Since the last update.
  Tensor step_on_device;

  std::shared_ptr<Group> group;
  bool local_batchnorm = false;
  std::weak_ptr<Device> connected;

  std::vector<Tape> tapes;
  std::optional<std::vector<Tensor>> gradients;
  Pending pending;

  Tensor totals;             // Tally's, since TakeMetrics.
  size_t largest_batch = 0;  // For which a step is known to fit.
  uint64_t queued = 0;
  bool with_hits = false;

  std::unique_ptr<Replayer> replayer;
  uint64_t prepared_revision = 0;  // The optimizers', when their state was last created.
  bool said_eager = false;
};

}  // namespace singa
