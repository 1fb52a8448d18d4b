#pragma once

#include <span>

#include "core/tensor/training_ops.h"
#include "model/loss/loss_types.h"
#include "model/loss/targets.h"
#include "singa-like/model/layer.h"
#include "singa-like/model/loss.h"
#include "singa-like/model/metric.h"

namespace singa {

/// ConformTarget for a built-in loss, after checking that it can read such predictions.
Tensor TargetFor(const LossType& type, const LossConf& conf, const Tensor& target, TargetForm form);

/// ComputeLoss, which here also ignores a label that is a single output's value.
Tensor ComputeBuiltIn(const LossSpec& spec, const Tensor& rows, const Tensor& target,
                      Tensor* gradient);

/// What a batch scored; see Tally.
struct Score {
  Tensor losses, hits, counted;
  Tensor gradient;  ///< Of the mean loss, shaped like the output.
};

/// A loss, ours or a user's, as a Net uses it.
class Objective {
 public:
  /// With the loss's canonical `link`, outputs are what goes into that layer. With a group's
  /// `share`, a gradient is of the mean over all its processes' samples.
  explicit Objective(Loss& loss, Layer* link = nullptr, const Share& share = {});

  /// The target as Rate takes it.
  Tensor Conform(const Tensor& target, const TargetForm& form) const;
  /// For one of our losses this neither waits for the device nor touches the host's memory.
  Score Rate(const Tensor& output, const Tensor& target, bool with_gradient) const;
  /// `totals` are Tally's, of samples with `outputs` values on average.
  Metrics ToMetrics(std::span<const double> totals, double outputs, bool with_hits) const;
  Metrics ToMetrics(const Score& score, size_t outputs) const;
  /// Whether Rate counts hits for this target.
  bool Classifies(const Tensor& target, size_t outputs) const;

 private:
  Score RateLoss(const Tensor& output, const Tensor& target, bool with_gradient) const;

  Loss& loss_;
  Layer* link_;
  Share share_;
  const LossType* type_;         // Null for a user's.
  const ClassWeights* weights_;  // Null without any.
};

}  // namespace singa
