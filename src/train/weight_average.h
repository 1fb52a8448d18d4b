#pragma once

#include <cstdint>
#include <vector>

#include "singa-like/model/net.h"

namespace singa {

/// An exponential moving average of a net's weights and running statistics. Its decay at step t is
/// at most (1 + t)/(10 + t), so that a short run's average is of its last steps and not its first.
class WeightAverage {
 public:
  /// It starts from `values`: its own copies of the net's parameters, or empty for those to skip.
  WeightAverage(const Net& net, double decay, std::vector<Tensor> values);

  /// Follows a step, given how many the run and its epoch have now taken. To save time it takes in
  /// the weights only every few steps, with the decay of all those. It does not wait for the
  /// device.
  void EndStep(uint64_t of_run, size_t of_epoch);
  /// Follows an epoch's last EndStep, and takes in the steps that are left.
  void EndEpoch(uint64_t of_run, size_t of_epoch);

  const std::vector<Tensor>& values() const { return values_; }

 private:
  void TakeIn(uint64_t last_step, size_t steps);

  const Net& net_;
  double decay_;
  size_t interval_;
  std::vector<Tensor> values_;
};

}  // namespace singa
