#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// y = x·W + b over the flattened sample, or with `axis: -1` for each token of a sequence. W is
/// [inputs, outputs], or is kept as its transpose, and b, if any, is [outputs].
class Dense : public Layer {
 public:
  Dense() : Layer("dense") {}
  explicit Dense(size_t outputs, bool bias = true);

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& gradient) override;
  LayerTraits traits() const override;
  double flops() const override;

  /// \internal Whether a whole sample is one x, as it is by default.
  bool flattens() const { return out_sample_shape_.size() <= 1; }
  /// Whether weight() is [outputs, inputs].
  bool transpose() const { return conf().dense_conf().transpose(); }
  size_t num_input() const { return weight().shape(transpose() ? 1 : 0); }
  size_t num_output() const { return weight().shape(transpose() ? 0 : 1); }
  const Tensor& weight() const { return param(0); }
  const Tensor& bias() const { return param(conf().dense_conf().bias_term() ? 1 : SIZE_MAX); }
  /// \internal
  using Layer::weight_scale;
  void set_weight(const Tensor& value) { SetParam(0, value); }
  void set_bias(const Tensor& value) { SetParam(1, value); }

 private:
  friend struct FusedPass;
  /// W, as [inputs, outputs].
  Tensor Matrix() const { return transpose() ? Transpose(weight()) : weight(); }
  /// The first axis that goes into x, in a batch with this many.
  size_t FirstAxis(size_t rank) const;
  /// Forward, and if `rectified` a ReLU in the same pass.
  Tensor Apply(int flag, const Tensor& x, bool rectified);
};

}  // namespace singa
