#include "model/loss/objective.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/tensor/training_ops.h"
#include "model/built_in.h"
#include "model/loss/class_weights.h"
#include "model/loss/compute.h"
#include "singa-like/core/tensor_index.h"

namespace singa {

Tensor TargetFor(const LossType& type, const LossConf& conf, const Tensor& target,
                 TargetForm form) {
  form.outputs_are_classes = type.outputs_are_classes();
  const Shape sample = SampleShape(form.prediction);
  const bool takes_tokens = type.reads == LossType::kClassLogits;
  if (LabelsPixels(type, conf, form.prediction, target.shape())) {
    if (form.may_wait || target.device()->is_host() || target.data_type() != kInt)
      RequirePixelLabels(target, form.prediction, conf);
    return AsPixelTarget(target.To(form.device), form.prediction, conf);
  }
  if (JudgesPixels(type, conf, sample)) {
    Reject(
        "outputs of shape {} need a label for each pixel, {}, got a target {}; for one class a "
        "sample, end the net with a dense, flatten or global pooling layer",
        sample, MaskShape(form.prediction), target.shape());
  }
  if (takes_tokens && !target.empty() && LabelsTokens(form.prediction, target.shape()))
    return ConformLabels(target, sample[1], form, conf);
  Require(
      !form.outputs_are_classes || sample.empty() || sample[0] == Product(sample),
      "{} needs one score a class, got outputs of shape {}; end the net with a dense, flatten or "
      "global pooling layer{}",
      type.name, sample,
      sample.size() == 2  ? ", or give softmax_cross_entropy a label for each token"
      : sample.size() > 2 ? ", or for masks of two classes use sigmoid_cross_entropy"
                          : "");
  Tensor conformed = ConformTarget(ForEachQuantile(target, Product(sample), conf), form, conf);
  const bool can_read = form.may_wait || target.device()->is_host();
  if (can_read && conformed.data_type() != kInt && type.needs_probabilities()) {
    RequireProbabilities(Reshape(target, conformed.shape()), conf);
  }
  return conformed;
}

Objective::Objective(Loss& loss, Layer* link)
    : loss_(loss),
      link_(link),
      type_(IsBuiltIn(loss) ? static_cast<BuiltInLoss&>(loss).type_ : nullptr),
      weights_(type_ != nullptr ? static_cast<BuiltInLoss&>(loss).class_weights() : nullptr),
      ignored_(IgnoredLabel(loss.conf())) {}

Tensor Objective::Conform(const Tensor& target, const TargetForm& form) const {
  if (type_ == nullptr) return PlaceTarget(target, form);
  const bool of_tokens = !target.empty() && LabelsTokens(form.prediction, target.shape());
  if (weights_ != nullptr) {
    size_t outputs = of_tokens ? form.prediction[2] : Product(SampleShape(form.prediction));
    if (LabelsPixels(*type_, loss_.conf(), form.prediction, target.shape()))
      outputs = form.prediction[1];
    Require(outputs == 1 || !type_->is_binary(),
            "class_weight needs one class a sample, but {} judges each of the {} outputs apart",
            type_->name, outputs);
    weights_->On(form.device, form.type, outputs);
  }
  return TargetFor(*type_, loss_.conf(), target, form);
}

bool Objective::Classifies(const Tensor& target, size_t outputs) const {
  const bool labels = target.data_type() == kInt && target.nDim() == 1;
  return type_ != nullptr ? labels || type_->reads != LossType::kValues : labels && outputs > 1;
}

bool Objective::JudgesTokens(const Tensor& target) const {
  return type_ != nullptr && IsOfTokens(target);
}

bool Objective::JudgesEachPixel(const Tensor& target) const {
  return type_ != nullptr && IsOfPixels(target);
}

// The processes' rows may differ in length, so they must count their tokens together.
Averaging Objective::AveragingOver(const Tensor& target, const Share& share) const {
  const std::optional<int> ignored = JudgesEachPixel(target) ? kUnlabelled : ignored_;
  const bool of_tokens = JudgesTokens(target);
  if (!ignored && (!of_tokens || share.group == nullptr))
    return {1.0 /
            static_cast<double>(std::max<size_t>(of_tokens ? target.Size() : share.total, 1))};
  Tensor count = ignored ? Reduce(ReduceOp::kSum, target.AsType(kFloat64) != *ignored)
                         : Full({}, target.Size(), target.device(), kFloat64);
  if (share.group != nullptr) share.group->Sum(&count);
  return {1, Maximum(count, 1)};
}

Score Objective::Rate(const Tensor& output, const Tensor& target,
                      const Averaging* averaging) const {
  if (JudgesTokens(target)) {
    Score score = RateLoss(FlattenAxes(output, 0, 1), FlattenAxes(target), averaging);
    score.losses = Reshape(score.losses, target.shape());
    score.hits = Reshape(score.hits, target.shape());
    if (averaging != nullptr) score.gradient = Reshape(score.gradient, output.shape());
    return score;
  }
  if (link_ == nullptr || (IsBuiltIn(*link_) && type_ != nullptr))
    return RateLoss(output, target, averaging);
  // A link that a user declared: the gradient is that of the squared error of its output.
  const Tensor y = link_->Forward(kEval, std::vector{output}).at(0);
  Score score = Objective(loss_).RateLoss(y, target, nullptr);
  if (averaging == nullptr) return score;
  Require(loss_.conf().label_smoothing() == 0,
          "label_smoothing does not work through a canonical link of your own; remove one of them");
  MSE difference;
  LossConf conf;
  if (ignored_) conf.set_ignore_label(*ignored_);
  difference.Setup(conf);
  const Objective plain(difference);
  const Tensor conformed = plain.Conform(target, {y.shape(), y.data_type(), y.device()});
  score.gradient = Reshape(plain.RateLoss(y, conformed, averaging).gradient, output.shape());
  Tensor weighted_already = score.losses;
  if (weights_ != nullptr)
    weights_->Apply(target, AsRows(y).shape(1), &weighted_already, &score.gradient);
  return score;
}

Score Objective::RateLoss(const Tensor& output, const Tensor& target,
                          const Averaging* averaging) const {
  if (JudgesEachPixel(target)) return RatePixels(output, target, averaging);
  Score score = RateRows(output, target, averaging);
  if (averaging == nullptr && type_ != nullptr && target.Size() == output.Size() &&
      IsBinaryMask(*type_, SampleShape(output.shape()))) {
    score.overlaps =
        CountOverlaps(ClassesOfPixels(output, Threshold()), (target > 0.5).AsType(kInt), 2);
  }
  return score;
}

Score Objective::RatePixels(const Tensor& output, const Tensor& target,
                            const Averaging* averaging) const {
  Objective of_rows = *this;
  of_rows.ignored_ = kUnlabelled;
  const Tensor rows = PixelRows(output);
  Score score = of_rows.RateRows(rows, TargetOfPixelRows(target, rows), averaging);
  score.losses = Reshape(score.losses, MaskShape(output.shape()));
  score.hits = Reshape(score.hits, score.losses.shape());
  score.of_pixels = true;
  if (averaging != nullptr) {
    score.gradient = FromPixelRows(score.gradient, output.shape());
  } else {
    score.overlaps = CountOverlaps(ClassesOfPixels(output, Threshold()), target,
                                   std::max<size_t>(output.shape(1), 2));
  }
  return score;
}

double Objective::Threshold() const {
  const bool linked = link_ != nullptr && type_->reads == LossType::kBinaryProbabilities;
  return linked || type_->reads == LossType::kBinaryLogits ? 0 : 0.5;
}

Score Objective::RateRows(const Tensor& output, const Tensor& target,
                          const Averaging* averaging) const {
  const size_t samples = output.shape(0);
  const Tensor rows = AsRows(output);
  const bool with_gradient = averaging != nullptr;
  const double scale = with_gradient ? averaging->scale : 1;
  Score score;
  if (type_ != nullptr) {
    const LossKind kind = link_ != nullptr ? type_->through_link : type_->kind;
    const double smoothing = with_gradient ? loss_.conf().label_smoothing() : 0;
    score.losses = ComputeBuiltIn({*type_, loss_.conf(), {kind, ignored_, scale}, smoothing}, rows,
                                  target, with_gradient ? &score.gradient : nullptr);
    if (weights_ != nullptr) weights_->Apply(target, rows.shape(1), &score.losses, &score.gradient);
  } else {
    score.losses = loss_.Forward(with_gradient ? kTrain : kEval, output, target);
    if (with_gradient) score.gradient = loss_.Backward() * scale;
    Require(score.losses.Size() == samples, "the loss must give one value a sample, {}, got {}",
            samples, score.losses.shape());
    score.losses = Reshape(score.losses, {samples}).To(output.device()).AsType(output.data_type());
  }
  if (with_gradient) score.gradient = Reshape(score.gradient, output.shape());
  if (with_gradient && !averaging->count.empty())
    score.gradient /= averaging->count.AsType(rows.data_type());
  if (Classifies(target, rows.shape(1))) {
    const bool binary = type_ != nullptr && type_->is_binary();
    score.hits = CountHits(rows, target, 1, binary ? std::optional(Threshold()) : std::nullopt);
  }
  CountScored(target, &score);
  return score;
}

void Objective::CountScored(const Tensor& target, Score* score) const {
  if (!ignored_) return;
  const Tensor counts = Reshape(target, score->losses.shape()).AsType(kFloat64) != *ignored_;
  score->counted = Reduce(ReduceOp::kSum, counts);
  if (!score->hits.empty()) score->hits *= counts.AsType(score->hits.data_type());
}

bool Objective::FusesWithHead(const Tensor& target) const {
  return JudgesTokens(target) && weights_ == nullptr && type_->formula == nullptr &&
         loss_.conf().label_smoothing() == 0;
}

Score Objective::RateThrough(const Dense& head, const Tensor& x, const Tensor& target,
                             const Averaging& averaging, std::vector<Tensor>* of_params) const {
  const Tensor divisor = averaging.count.empty() ? Tensor() : averaging.count.AsType(x.data_type());
  const AffineLoss found = ComputeAffineLoss(
      {type_->kind, ignored_, averaging.scale}, Reshape(x, {target.Size(), head.num_input()}),
      head.weight(), head.bias(), FlattenAxes(target), divisor, of_params != nullptr);
  if (of_params != nullptr) *of_params = {found.dweight, found.dbias};
  Score score = {found.losses, found.hits, {}, Reshape(found.dx, x.shape())};
  CountScored(target, &score);
  return score;
}

Metrics Objective::ToMetrics(std::span<const double> totals, double outputs, bool with_hits) const {
  const double samples = std::max(totals[kSampleCount], 1.0);
  Metrics metrics = {static_cast<size_t>(totals[kSampleCount]), totals[kLossSum] / samples};
  if (with_hits) {
    metrics.accuracy = totals[kHitSum] / samples;
  } else if (type_ != nullptr && type_->kind == LossKind::kSquaredError) {
    metrics.rmse = std::sqrt(2 * metrics.loss / outputs);
  }
  return metrics;
}

Metrics Objective::ToMetrics(const Score& score, size_t outputs) const {
  std::vector<double> totals(kTotalsEntries);
  totals[kLossSum] = Sum(score.losses);
  totals[kHitSum] = score.hits.empty() ? 0 : Sum(score.hits);
  totals[kSampleCount] = score.counted.empty() ? score.losses.Size() : score.counted.Item();
  Metrics metrics = ToMetrics(totals, outputs, !score.hits.empty());
  metrics.of_tokens = score.losses.nDim() == 2 && !score.of_pixels;
  if (score.of_pixels) metrics.pixels = std::exchange(metrics.samples, score.losses.shape(0));
  metrics.overlaps = score.overlaps;
  return metrics;
}

}  // namespace singa
