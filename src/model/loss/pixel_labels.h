// Segmentation: scores [N, classes, grid...] with a label for each pixel of the grid.
#pragma once

#include <cstdint>
#include <vector>

#include "model/loss/loss_types.h"
#include "singa-like/model/metric.h"

namespace singa {

/// The label of a pixel that counts in no loss or metric, such as one that padding has added.
/// float32 holds it exactly, and nobody would choose it.
inline constexpr int32_t kUnlabelled = -(1 << 24);

/// The shape of the labels for a batch of scores: theirs without the axis of the classes.
Shape MaskShape(Shape scores);
/// Whether a target has that shape, with or without an axis of size 1 for the classes.
bool FitsGrid(const Shape& scores, const Shape& target);

/// Whether a loss takes a sample's `output` pixel by pixel, whatever the target.
bool JudgesPixels(const LossType& type, const LossConf& conf, const Shape& output);
/// Whether it does so for a batch of `scores` with this target.
bool LabelsPixels(const LossType& type, const LossConf& conf, const Shape& scores,
                  const Shape& target);
/// Whether a sample's `output` is one channel under a binary loss. That is a mask of two classes,
/// though by default the loss sums over it as it does over any outputs.
bool IsBinaryMask(const LossType& type, const Shape& output);

/// Throws unless each label is a class of the `scores` or does not count, and names the first.
void RequirePixelLabels(const Tensor& labels, const Shape& scores, const LossConf& conf);
/// Labels as kInt [N, 1, grid...], with kUnlabelled for the loss's ignore_label.
Tensor AsPixelTarget(const Tensor& labels, const Shape& scores, const LossConf& conf);
/// Whether a conformed target is such a one.
inline bool IsOfPixels(const Tensor& target) {
  return target.data_type() == kInt && target.nDim() > 2;
}

/// Scores as [pixels, classes], which is a view of channels-last ones, and the way back.
Tensor PixelRows(const Tensor& scores);
Tensor FromPixelRows(const Tensor& rows, const Shape& scores);
/// The target of those `rows`: labels, or for a single output their values.
Tensor TargetOfPixelRows(const Tensor& target, const Tensor& rows);

/// Each pixel's class as kInt [N, grid...]. A single channel says 1 above the `threshold`.
Tensor ClassesOfPixels(const Tensor& scores, double threshold);
/// From the kInt classes of the same pixels, of which the kUnlabelled ones are left out.
std::vector<Overlap> CountOverlaps(const Tensor& predicted, const Tensor& labels, size_t classes);

}  // namespace singa
