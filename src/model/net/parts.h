#pragma once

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
#include "model/net/updater.h"
#include "singa-like/model/net.h"

namespace singa {

/// All that a Net holds, by the file that looks after it.
struct Net::Parts {
  // net.cc: the layers, and their evaluation.

  Layer& Add(std::shared_ptr<Layer> layer, const LayerConf& conf, bool blank);
  /// The plan for one of the graph's values, made on first use.
  const Plan& PlanFor(size_t value) const;
  /// The batches after checking them, on the net's device and in its type.
  std::vector<Tensor> Conform(const std::vector<Tensor>& inputs) const;
  Loss& RequireLoss() const;
  /// The last layer, if it is the loss's canonical link.
  Layer* Link() const;
  /// The plan for what the loss reads: the output, or the link's input.
  const Plan& PlanForLoss() const;
  /// What a batch scores in evaluation.
  Score Rate(const std::vector<Tensor>& inputs, const Tensor& target,
             Tensor* prediction = nullptr) const;
  /// Drops what depends on the layers, the device or the type.
  void Invalidate();

  NetOptions options;
  Graph graph;
  mutable std::mutex plans_mutex;
  mutable std::map<size_t, Plan> plans;
  std::shared_ptr<Loss> loss;

  // training.cc: what all training needs, and Forward, Backward and Update.

  void RequireNoTapes(const char* action) const;
  /// A key for the next training Forward, and its tape for this many samples of its own.
  RandomKey NextKey();
  Tape NewTape(size_t samples);
  /// Updater::Advance, which also counts the net's step.
  void Advance(const Progress& progress, const std::function<void()>& work);

  Updater updater{graph};
  uint64_t steps = 0;
  uint32_t forwards = 0;  // Since the last update.
  Tensor step_on_device;
  std::shared_ptr<Group> group;
  bool local_batchnorm = false;
  std::weak_ptr<Device> connected;
  std::vector<Tape> tapes;
  std::optional<std::vector<Tensor>> gradients;
  Pending pending;

  // step.cc: whole steps.

  /// A step's work on the device.
  void RunStep(const std::vector<Tensor>& inputs, const Tensor& target, const RandomKey& key);
  /// RunStep, through a recording where the device and the net allow one.
  void QueueStep(std::vector<Tensor> inputs, const Tensor& target);
  /// What keeps a step from being recorded, or nothing.
  std::string UsersPart() const;

  size_t largest_batch = 0;  // For which a step is known to fit.
  Tensor totals;             // Tally's, since TakeMetrics.
  uint64_t queued = 0;
  bool with_hits = false;
  std::unique_ptr<Replayer> replayer;
  uint64_t recorded_revision = 0;  // The updater's.
  bool said_eager = false;
};

}  // namespace singa
