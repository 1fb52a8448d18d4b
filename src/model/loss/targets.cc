#include "model/loss/targets.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/training_ops.h"
#include "core/varying_axes.h"
#include "model/loss/pixel_labels.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/loss.h"

namespace singa {

Tensor AsRows(const Tensor& batch) {
  if (batch.nDim() == 1) return Reshape(batch, {1, batch.Size()});  // One sample, as in SINGA.
  return Reshape(batch, {batch.shape(0), Product(SampleShape(batch.shape()))});
}

Tensor RowsOfLabels(const Tensor& labels, size_t classes, DataType type) {
  return Unsqueeze(labels.AsType(type), 1) == Arange(classes, labels.device(), type);
}

Tensor ScaleSamples(const Tensor& batch, const Tensor& factors) {
  Shape shape(batch.nDim(), 1);
  shape[0] = factors.Size();
  return batch * Reshape(factors, shape);
}

Tensor ForEachQuantile(const Tensor& target, size_t outputs, const LossConf& conf) {
  const size_t count = conf.quantile_size();
  if (count < 2) return target;
  Require(outputs == count,
          "the loss has {0} quantiles, but the net has {1} output(s); set the last layer's "
          "num_output to {0}",
          count, outputs);
  if (target.nDim() == 0 || Product(SampleShape(target.shape())) != 1) return target;
  return Broadcast(Reshape(target, {target.Size(), 1}), {target.Size(), count});
}

void RequireLabels(const Tensor& labels, size_t classes, const LossConf& conf) {
  const size_t tokens = labels.nDim() == 2 ? labels.shape(1) : 1;
  const std::vector<double> values = labels.ToVector<double>();
  for (size_t i = 0; i < values.size(); ++i) {
    const double label = values[i];
    if (label == IgnoredLabel(conf)) continue;
    if (label >= 0 && label < static_cast<double>(classes) && label == std::floor(label)) continue;
    Reject("row {}{}: the label {} is out of range; {} outputs need a whole number from 0 to {}{}",
           (i / tokens) + 1, tokens > 1 ? fmt::format(", token {}", (i % tokens) + 1) : "", label,
           classes, classes - 1,
           tokens > 1 && label < 0 ? ", or the loss's ignore_label for a token to skip" : "");
  }
}

void RequireProbabilities(const Tensor& targets, const LossConf& conf) {
  const std::vector<double> values = targets.ToVector<double>();
  const auto bad = std::ranges::find_if(
      values, [&](double t) { return (t < 0 || t > 1) && t != IgnoredLabel(conf); });
  if (bad == values.end()) return;
  Reject("row {}: the target {} is out of range; the loss {} needs one from 0 to 1",
         (bad - values.begin()) / (values.size() / AsRows(targets).shape(0)) + 1, *bad,
         conf.type());
}

Shape OutputSampleFor(const Shape& output, const Tensor& target) {
  if (!Varies(output)) return output;
  const Shape scores = WithBatch(kVaries, output);
  if (LabelsTokens(scores, target.shape()) && output[1] != kVaries)
    return {target.shape(1), output[1]};
  if (output[0] != kVaries && FitsGrid(scores, target.shape())) {
    const Shape& given = target.shape();
    return WithBatch(output[0], Shape(given.end() - std::ssize(output) + 1, given.end()));
  }
  Require(target.nDim() > 0 && Matches(SampleShape(target.shape()), output),
          "the net's output {} varies, so the target must be a batch of that shape, got {}", output,
          target.shape());
  return SampleShape(target.shape());
}

Tensor PlaceTarget(const Tensor& target, const TargetForm& form) {
  Require(!target.empty(), "the target is an empty tensor");
  return target.To(form.device).AsType(IsFloating(target.data_type()) ? form.type : kInt);
}

Tensor ConformLabels(const Tensor& labels, size_t classes, const TargetForm& form,
                     const LossConf& conf) {
  if (form.may_wait || labels.device()->is_host() || labels.data_type() != kInt)
    RequireLabels(labels, classes, conf);
  return labels.AsType(kInt).To(form.device);
}

Tensor ConformTarget(const Tensor& target, const TargetForm& form, const LossConf& conf) {
  const size_t samples = form.prediction[0];
  const size_t outputs = Product(SampleShape(form.prediction));
  Require(!target.empty(), "the target is an empty tensor");
  const bool batched = target.nDim() > 0 && target.shape(0) == samples;
  const bool labels = target.Size() == samples && (outputs > 1 || form.outputs_are_classes) &&
                      (samples > 0 || target.nDim() == 1);
  Require((batched || samples == 1) && (labels || target.Size() == samples * outputs),
          "predictions {} need {} labels or as many values as they have, got a target {}",
          form.prediction, samples, target.shape());
  Require(labels || outputs == 1 || !conf.has_ignore_label(),
          "ignore_label needs class labels, but the target {} holds values", target.shape());
  if (!labels) return Reshape(target, {samples, outputs}).To(form.device).AsType(form.type);
  return ConformLabels(Reshape(target, {samples}), outputs, form, conf);
}

Tensor CountHits(const Tensor& rows, const Tensor& target, size_t top_k,
                 std::optional<double> threshold) {
  if (target.data_type() == kInt) return ComputeHits(rows, target, top_k);
  if (rows.shape(1) > 1 && !threshold) return ComputeHits(rows, ArgMax(target, 1), top_k);
  const double bar = threshold.value_or(0.5);
  const Tensor positive = target > 0.5;
  // A label is given from the bar on. Between two classes, a tie goes to the first.
  const Tensor yes = rows.shape(1) > 1 ? rows >= bar : rows > bar;
  const Tensor no = rows.shape(1) > 1 ? rows < bar : rows <= bar;
  return Average(yes * positive + no * (1 - positive), 1);
}

}  // namespace singa
