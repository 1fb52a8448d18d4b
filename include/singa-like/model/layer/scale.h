#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// y = w·x for each channel of [N, C, ...]. w is [C] and starts at 1.
class Scale : public Layer {
 public:
  Scale() : Layer("scale") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  const Tensor& weight() const { return param(0); }
  void set_weight(const Tensor& value) { SetParam(0, value); }
};

}  // namespace singa
