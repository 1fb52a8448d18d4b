#pragma once

#include "singa-like/core/nn_ops.h"
#include "singa-like/model/layer.h"

namespace singa {

/// The maximum or the average of each window of [N, C, H, W].
class Pooling : public Layer {
 public:
  Pooling() : Layer("pooling") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  /// How it pools a batch of this shape.
  PoolingSpec SpecFor(const Shape& x) const;

 private:
  PoolingSpec spec_;
};

}  // namespace singa
