#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// Makes each sample one vector, in C, H, W order. Outside a net, an `axis` other than 1 says where
/// the vectors begin.
class Flatten : public Layer {
 public:
  Flatten() : Layer("flatten") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  /// Counted from the batch's axis, also where the settings count from the end.
  int Axis() const { return static_cast<int>(axis_); }

 private:
  size_t axis_ = 1;
};

}  // namespace singa
