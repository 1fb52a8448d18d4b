#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// Zeroes each value with probability p while training and scales the rest by 1 / (1 − p).
class Dropout : public Layer {
 public:
  Dropout() : Layer("dropout") {}
  explicit Dropout(double ratio) : Dropout() {
    preset().mutable_dropout_conf()->set_dropout_ratio(ratio);
  }

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  double dropout_ratio() const { return conf().dropout_conf().dropout_ratio(); }
  /// What the last Forward with kTrain multiplied by. A Net's or a Module's layer keeps none.
  const Tensor& mask() const { return mask_; }

 private:
  Tensor mask_;
};

}  // namespace singa
