#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// y = exp(x)/Σ exp(x) over axis 1: the classes of [N, C], or each pixel's of [N, C, H, W].
class Softmax : public Layer {
 public:
  Softmax() : Layer("softmax") {}

  using Layer::Backward;
  using Layer::Forward;
  using Layer::Setup;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;
  bool IsCanonicalLinkOf(const Loss& loss) const override;
};

}  // namespace singa
