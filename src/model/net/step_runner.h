#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/device/replayer.h"
#include "model/net/predictor.h"
#include "model/net/training_clock.h"

namespace singa {

/// Training in whole steps: forward, loss, backward and update. The host does not wait for them,
/// and a GPU replays them as a graph.
class StepRunner {
 public:
  StepRunner(const Predictor& predictor, Updater& updater, TrainingClock& clock)
      : predictor_(predictor), updater_(updater), clock_(clock) {}

  /// `net` is the one that this belongs to.
  void Step(const Net& net, const std::vector<Tensor>& inputs, const Tensor& target,
            const Tensor& weights, const Progress& progress);
  Metrics TakeMetrics();
  size_t accumulate() const { return accumulate_; }
  void set_accumulate(size_t parts);
  /// For when the layers, the loss, the optimizer, the device or the type have changed.
  void Invalidate();

 private:
  /// A step's work on the device.
  void Run(const std::vector<Tensor>& inputs, const Tensor& target, const Tensor& weights,
           const RandomKey& key);
  /// Whether parameters may be updated while the backward pass goes on.
  bool UpdatesEarly() const;
  /// Run, through a recording where the device and the net allow one.
  void Queue(std::vector<Tensor> inputs, const Tensor& target, const Tensor& weights);
  /// What keeps a step from being recorded, or nothing.
  std::string UnrecordablePart() const;

  const Predictor& predictor_;
  Updater& updater_;
  TrainingClock& clock_;

  size_t accumulate_ = 1;
  size_t largest_input_ = 0;  // In elements, for which a step is known to fit.
  Tensor totals_;             // Tally's, since TakeMetrics.
  uint64_t queued_ = 0;
  double samples_ = 0, outputs_ = 0;  // Of the queued steps.
  size_t samples_of_all_ = 0;         // Of the queued steps, in all processes.
  bool with_hits_ = false, of_tokens_ = false, of_pixels_ = false;
  std::unique_ptr<Replayer> replayer_;
  uint64_t recorded_revision_ = 0;  // The updater's.
  bool said_eager_ = false;
};

}  // namespace singa
