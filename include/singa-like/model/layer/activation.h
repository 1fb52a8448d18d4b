#pragma once

#include <string>
#include <utility>
#include "singa-like/model/layer.h"

namespace singa {

/// An element-wise function:
///
///     relu         x above 0, else negative_slope·x; NaN passes
///     sigmoid      1/(1 + exp(−x))
///     tanh
///     swish        x·sigmoid(x)
///     gelu         x·Φ(x), with the normal distribution's Φ or its approximation by tanh
///     hardsigmoid  clip(x/6 + ½, 0, 1)
///     hardswish    x·clip(x/6 + ½, 0, 1)
///     elu          x above 0, else alpha·(exp(x) − 1)
///     selu         1.0507 times the ELU whose alpha is 1.6733
///     softplus     log(1 + exp(x))
///     mish         x·tanh(softplus(x))
///     identity
class Activation : public Layer {
 public:
  /// Without a `function`, Setup takes it from the settings' type.
  explicit Activation(std::string function = "") : Layer(std::move(function)) {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  bool IsCanonicalLinkOf(const Loss& loss) const override;

  const std::string& Mode() const { return mode_; }
  double Negative_slope() const { return conf().relu_conf().negative_slope(); }
  double alpha() const { return conf().elu_conf().alpha(); }

 private:
  std::string mode_;
};

}  // namespace singa
