#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// y = x + b for each channel of [N, C, ...]. b is [C] and starts at 0.
class Bias : public Layer {
 public:
  Bias() : Layer("bias") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  const Tensor& bias() const { return param(0); }
  void set_bias(const Tensor& value) { SetParam(0, value); }
};

}  // namespace singa
