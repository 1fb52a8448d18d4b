#include "model/loss/pixel_labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/varying_axes.h"
#include "model/loss/targets.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

bool HasSeveralPixels(const Shape& output) {
  return output.size() > 1 && output[0] != kVaries &&
         Product(WithVarying(SampleShape(output), 2)) > 1;
}

Shape PlaceInGrid(size_t pixel, Shape grid) {
  for (size_t axis = grid.size(); axis-- > 0;) {
    const size_t length = grid[axis];
    grid[axis] = pixel % length;
    pixel /= length;
  }
  return grid;
}

/// The axes in order, but for the one that moves.
std::vector<size_t> MovingAxis(size_t rank, size_t from, size_t to) {
  std::vector<size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::erase(axes, from);
  axes.insert(axes.begin() + static_cast<ptrdiff_t>(to), from);
  return axes;
}

}  // namespace

Shape MaskShape(Shape scores) {
  scores.erase(scores.begin() + 1);
  return scores;
}

bool FitsGrid(const Shape& scores, const Shape& target) {
  if (scores.size() < 3) return false;
  const bool has_channel = target.size() == scores.size() && target[1] == 1;
  return Matches(has_channel ? MaskShape(target) : target, MaskShape(scores));
}

bool IsBinaryMask(const LossType& type, const Shape& output) {
  return type.is_binary() && std::ranges::count_if(output, [](size_t n) { return n > 1; }) > 1 &&
         output[0] == 1;
}

bool JudgesPixels(const LossType& type, const LossConf& conf, const Shape& output) {
  if (type.reads == LossType::kValues || !HasSeveralPixels(output)) return false;
  if (type.outputs_are_classes()) return output[0] > 1 && (output.size() > 2 || conf.per_pixel());
  // Neither of these two settings has a meaning for a sum over outputs.
  return conf.per_pixel() ||
         (IsBinaryMask(type, output) && (conf.has_ignore_label() || !conf.class_weight().empty()));
}

bool LabelsPixels(const LossType& type, const LossConf& conf, const Shape& scores,
                  const Shape& target) {
  if (!FitsGrid(scores, target)) return false;
  const Shape output = SampleShape(scores);
  return JudgesPixels(type, conf, output) ||
         (type.reads != LossType::kValues && HasSeveralPixels(output) && output[0] > 1 &&
          !LabelsTokens(scores, target));
}

void RequirePixelLabels(const Tensor& labels, const Shape& scores, const LossConf& conf) {
  const size_t classes = std::max<size_t>(scores[1], 2);
  const Shape grid = SampleShape(MaskShape(scores));
  const std::optional<int> ignored = IgnoredLabel(conf);
  const auto is_wrong = [&](double label) {
    const bool is_class =
        label >= 0 && label < static_cast<double>(classes) && label == std::floor(label);
    return !is_class && label != ignored && label != kUnlabelled;
  };
  for (size_t row = 0; row < labels.shape(0); ++row) {
    const std::vector<double> values = SliceRows(labels, row, row + 1).ToVector<double>();
    const auto wrong = std::ranges::find_if(values, is_wrong);
    if (wrong == values.end()) continue;
    Reject(
        "row {}, pixel {}: the label {} is out of range; {} classes need a whole number from 0 to "
        "{}, or the loss's ignore_label for a pixel to skip{}",
        row + 1, PlaceInGrid(wrong - values.begin(), grid), *wrong, classes, classes - 1,
        classes == 2 && *wrong == 255 ? "; if it means class 1, divide the masks by 255" : "");
  }
}

Tensor AsPixelTarget(const Tensor& labels, const Shape& scores, const LossConf& conf) {
  Shape shape = scores;
  shape[1] = 1;
  if (!conf.has_ignore_label()) return Reshape(labels, shape).AsType(kInt);
  const Tensor wide = Reshape(labels, shape).AsType(kFloat64);
  const double ignored = conf.ignore_label();
  return (wide + (wide == ignored) * (kUnlabelled - ignored)).AsType(kInt);
}

Tensor PixelRows(const Tensor& scores) {
  return Reshape(Transpose(scores, MovingAxis(scores.nDim(), 1, scores.nDim() - 1)),
                 {Product(MaskShape(scores.shape())), scores.shape(1)});
}

Tensor FromPixelRows(const Tensor& rows, const Shape& scores) {
  Shape channels_last = MaskShape(scores);
  channels_last.push_back(rows.shape(1));
  return Transpose(Reshape(rows, channels_last), MovingAxis(scores.size(), scores.size() - 1, 1));
}

Tensor TargetOfPixelRows(const Tensor& target, const Tensor& rows) {
  return rows.shape(1) > 1 ? Reshape(target, {target.Size()})
                           : Reshape(target, rows.shape()).AsType(rows.data_type());
}

Tensor ClassesOfPixels(const Tensor& scores, double threshold) {
  const Tensor rows = PixelRows(scores);
  return Reshape((rows.shape(1) > 1 ? ArgMax(rows, 1) : rows > threshold).AsType(kInt),
                 MaskShape(scores.shape()));
}

std::vector<Overlap> CountOverlaps(const Tensor& predicted, const Tensor& labels, size_t classes) {
  const std::vector<int32_t> answers = predicted.ToVector<int32_t>();
  const std::vector<int32_t> truths = labels.ToVector<int32_t>();
  std::vector<Overlap> overlaps(classes);
  for (size_t i = 0; i < truths.size(); ++i) {
    if (truths[i] == kUnlabelled) continue;
    ++overlaps.at(truths[i]).labelled;
    ++overlaps.at(answers[i]).predicted;
    if (answers[i] == truths[i]) ++overlaps[truths[i]].both;
  }
  return overlaps;
}

}  // namespace singa
