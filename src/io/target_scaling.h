// A regression's targets, between the user's units and those that its net learns.
#pragma once

#include <cmath>
#include <vector>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// Whether float32 would lose more than three of its digits to a mean that is taken off or added.
inline bool OffsetEatsDigits(double mean, double deviation) {
  return std::abs(mean) > 1000 * deviation;
}

/// The net learns (target − mean)/std. Both lists have a value for each output, or one for all.
struct TargetScaling {
  /// From whichever fields a ModelInfo states it in.
  static TargetScaling Of(const ModelInfo& info);
  /// Replaces what `info` states.
  void StoreIn(ModelInfo* info) const;

  /// Whether OffsetEatsDigits for any target.
  bool EatsDigits() const;

  std::vector<double> means = {0}, stds = {1};
};

/// Whether it states a scaling, even one that changes nothing.
inline bool HasTargetScaling(const ModelInfo& info) {
  return info.has_target_std() || !info.target_stds().empty();
}
void ClearTargetScaling(ModelInfo* info);
/// Whether its scaling changes any value.
bool ScalesTargets(const ModelInfo& info);
/// Rejects a scaling that does not suit a net with this `output`.
void RequireTargetScaling(const ModelInfo& info, const Shape& output);

/// A scaling's means or stds in float64, shaped to broadcast over a batch of such samples.
Tensor AlongOutputs(const std::vector<double>& values, const Shape& sample);

/// Targets from the user's units to the net's, in float64, and its outputs the other way. Those
/// keep their type unless it would lose too many digits.
Tensor ScaleTargets(const Tensor& targets, const ModelInfo& info);
Tensor UnscaleOutputs(const Tensor& outputs, const ModelInfo& info);

/// The net's metrics in the user's units. The loss stays as the net learns it where no one factor
/// converts it: for a loss of the user's, and for unequal stds, which also leave no rmse.
Metrics InTargetUnits(Metrics metrics, const ModelInfo& info, const Net& net);

}  // namespace singa
