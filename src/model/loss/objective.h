#pragma once

#include <span>

#include "core/tensor/training_ops.h"
#include "model/loss/loss_types.h"
#include "model/loss/pixel_labels.h"
#include "model/loss/targets.h"
#include "singa-like/model/layer/dense.h"
#include "singa-like/model/loss.h"
#include "singa-like/model/metric.h"

namespace singa {

/// ConformTarget for a built-in loss, after checking that it can read such predictions. Labels for
/// each token stay [N, tokens], and those for each pixel are as AsPixelTarget gives them.
Tensor TargetFor(const LossType& type, const LossConf& conf, const Tensor& target, TargetForm form);

/// Whether what TargetFor gave has a label for each token.
inline bool IsOfTokens(const Tensor& target) {
  return target.data_type() == kInt && target.nDim() == 2;
}

/// What makes the gradient of a sum of losses that of their mean.
struct Averaging {
  double scale = 1;
  /// A further divisor that only the device knows, as one float64, or empty.
  Tensor count = {};
};

/// What a batch scored; see Tally.
struct Score {
  Tensor losses, hits, counted;
  Tensor gradient;  ///< Of the mean loss, shaped like the output.
  bool of_pixels = false;
  /// In the evaluation of a segmentation.
  std::vector<Overlap> overlaps = {};
};

/// A loss, ours or a user's, as a Net uses it.
class Objective {
 public:
  /// With the loss's canonical `link`, outputs are what goes into that layer.
  explicit Objective(Loss& loss, Layer* link = nullptr);

  /// The target as Rate takes it.
  Tensor Conform(const Tensor& target, const TargetForm& form) const;
  /// For the mean over the samples, tokens or pixels that count in a whole batch, of which this
  /// process has the `share` with this target.
  Averaging AveragingOver(const Tensor& target, const Share& share) const;
  /// With an `averaging` the score is that of training: it has a gradient, and labels are smoothed.
  /// For one of our losses this neither waits for the device nor touches the host's memory.
  Score Rate(const Tensor& output, const Tensor& target,
             const Averaging* averaging = nullptr) const;
  /// Whether RateThrough can take this target.
  bool FusesWithHead(const Tensor& target) const;
  /// Rate for the scores that a dense layer gives for each token of x, without holding them all.
  /// The gradient is that of x. `of_params`, if given, receives those of the layer's parameters.
  Score RateThrough(const Dense& head, const Tensor& x, const Tensor& target,
                    const Averaging& averaging, std::vector<Tensor>* of_params) const;
  /// `totals` are Tally's, of samples with `outputs` values on average.
  Metrics ToMetrics(std::span<const double> totals, double outputs, bool with_hits) const;
  Metrics ToMetrics(const Score& score, size_t outputs) const;
  /// Whether Rate gives a loss for each token of this target, [N, tokens].
  bool JudgesTokens(const Tensor& target) const;
  /// The same for each pixel, [N, grid...].
  bool JudgesEachPixel(const Tensor& target) const;
  /// Whether Rate counts hits for this target.
  bool Classifies(const Tensor& target, size_t outputs) const;

 private:
  Score RateLoss(const Tensor& output, const Tensor& target, const Averaging* averaging) const;
  Score RatePixels(const Tensor& output, const Tensor& target, const Averaging* averaging) const;
  /// RateLoss for outputs that each have one loss.
  Score RateRows(const Tensor& output, const Tensor& target, const Averaging* averaging) const;
  /// The output above which a binary loss says yes.
  double Threshold() const;
  /// Leaves the ignored ones out of a score's hits, and counts the others.
  void CountScored(const Tensor& target, Score* score) const;

  Loss& loss_;
  Layer* link_;
  const LossType* type_;         // Null for a user's.
  const ClassWeights* weights_;  // Null without any.
  std::optional<int> ignored_;
};

}  // namespace singa
