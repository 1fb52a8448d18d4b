// Bringing predictions and targets into the form that the kernels take.
#pragma once

#include <optional>

#include "core/varying_axes.h"
#include "singa-like/core/tensor.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

inline std::optional<int> IgnoredLabel(const LossConf& conf) {
  return conf.has_ignore_label() ? std::optional(conf.ignore_label()) : std::nullopt;
}

/// Throws unless all values are in [0, 1] or ignored, and names the first row, counted from 1, that
/// is not.
void RequireProbabilities(const Tensor& targets, const LossConf& conf);

/// Whether a target of this shape has a label for each token of the scores [N, tokens, classes].
inline bool LabelsTokens(const Shape& scores, const Shape& target) {
  return scores.size() == 3 && scores[2] > 1 && target.size() == 2 &&
         Matches(target, {scores[0], scores[1]});
}

/// A batch as [N, K].
Tensor AsRows(const Tensor& batch);

/// [N, classes] of a floating `type`, with a 1 at each of the labels [N]. One that is no class has
/// none. It does not wait for the device.
Tensor RowsOfLabels(const Tensor& labels, size_t classes, DataType type);

/// Each sample of `batch` times its own among the `factors` [N].
Tensor ScaleSamples(const Tensor& batch, const Tensor& factors);

/// For a loss with several quantiles, which needs as many `outputs`: a target of one value a
/// sample, repeated for each. Any other target stays as it is.
Tensor ForEachQuantile(const Tensor& target, size_t outputs, const LossConf& conf);

struct TargetForm {
  Shape prediction;
  DataType type;
  std::shared_ptr<Device> device;
  /// Whether a single output is the only class, rather than a value to compare with the target's.
  bool outputs_are_classes = false;
  /// Without this, kInt labels on another device than the host go unchecked.
  bool may_wait = true;
};

/// The target as a user's loss or metric gets it: on the form's device, as kInt or of its type.
Tensor PlaceTarget(const Tensor& target, const TargetForm& form);

/// Checked labels of any shape as kInt, on the form's device.
Tensor ConformLabels(const Tensor& labels, size_t classes, const TargetForm& form,
                     const LossConf& conf);

/// Checked labels as kInt [N], or values as [N, K] of the form's type, on its device.
Tensor ConformTarget(const Tensor& target, const TargetForm& form, const LossConf& conf);

/// Accuracy for rows and a conformed target. With a `threshold`, and for a single output, values
/// are compared output by output: one says yes above it (default 0.5), and a sample scores its
/// share.
Tensor CountHits(const Tensor& rows, const Tensor& target, size_t top_k,
                 std::optional<double> threshold);

/// The shape of a net's output samples, with the target's sizes for the axes that vary.
Shape OutputSampleFor(const Shape& output, const Tensor& target);

}  // namespace singa
