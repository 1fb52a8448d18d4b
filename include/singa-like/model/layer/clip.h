#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// Holds x within [min, max]. The gradient passes where x lies within them, the bounds included.
/// Its type is "clip"; singa::Clip is the function on tensors.
class Clipping : public Layer {
 public:
  Clipping() : Layer("clip") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  /// A bound that was not given is infinite.
  double min() const;
  double max() const;
};

}  // namespace singa
