#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// Makes each sample one vector, in C, H, W order.
class Flatten : public Layer {
 public:
  Flatten() : Layer("flatten") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;
};

}  // namespace singa
