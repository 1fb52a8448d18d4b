#pragma once

#include "singa-like/model/layer.h"

namespace singa {

struct BatchNormTail;
struct Moments;

/// y = γ·(x − μ)/√(σ² + ε) + β for each channel of [N, C] or [N, C, H, W].
///
/// Training uses the batch's mean and biased variance, and moves the running statistics towards the
/// mean and the unbiased variance. Evaluation uses the running ones. So does training on a single
/// value a channel or with `frozen`, which leaves them alone.
class BatchNorm : public Layer {
 public:
  BatchNorm() : Layer("batchnorm") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  /// The new batch's share in the running statistics: 1 − momentum.
  float factor() const { return static_cast<float>(factor_); }
  double epsilon() const { return conf().batchnorm_conf().epsilon(); }
  size_t channels() const { return Extent(0); }
  size_t height() const { return Extent(1); }
  size_t width() const { return Extent(2); }

  const Tensor& bnScale() const { return param(0); }
  const Tensor& bnBias() const { return param(1); }
  const Tensor& runningMean() const { return param(2); }
  const Tensor& runningVariance() const { return param(3); }
  void set_bnScale(const Tensor& value) { SetParam(0, value); }
  void set_bnBias(const Tensor& value) { SetParam(1, value); }
  void set_runningMean(const Tensor& value) { SetParam(2, value); }
  void set_runningVariance(const Tensor& value) { SetParam(3, value); }

 private:
  friend struct FusedPass;
  using Tail = BatchNormTail;

  /// The inputs are x and, for a sum, its other term.
  Tensor ForwardFused(int flag, const std::vector<Tensor>& inputs, const Tail& tail);
  MultiGradients BackwardFused(const Tensor& dy, const Tail& tail);
  /// Adds γ or β, from the setting's values, or its filler, or else a constant.
  void AddGiven(const char* role, const char* setting,
                const google::protobuf::RepeatedField<double>& values, const FillerConf* filler,
                double otherwise);
  bool Frozen() const { return conf().batchnorm_conf().frozen() || context().frozen; }
  /// Whether the statistics are those of several processes' samples.
  bool Shared() const { return context().share.group != nullptr && !context().local_statistics; }
  size_t Extent(size_t axis) const;
  /// The values a channel from which training takes statistics; 0 where it uses the running ones.
  size_t CountFor(const Tensor& x) const;
  /// The moments with which training normalises x. Those of the batch move the running ones.
  /// `known` are the batch's, or null.
  Moments TrainingMoments(const Tensor& x, const Moments* known);
  void WarnIfUntrained();

  double factor_ = 0.1;
  bool checked_untrained_ = false;
};

}  // namespace singa
