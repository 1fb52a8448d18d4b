#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// Local response normalisation of [N, C, ...]: y = x/(k + alpha/n·Σx²)^beta. The sum for channel c
/// is over the n = local_size channels from c − ⌊n/2⌋ on, as far as they exist.
class LRN : public Layer {
 public:
  LRN() : Layer("lrn") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  size_t local_size() const { return conf().lrn_conf().local_size(); }
  double alpha() const { return conf().lrn_conf().alpha(); }
  double beta() const { return conf().lrn_conf().beta(); }
  double k() const { return conf().lrn_conf().k(); }
};

}  // namespace singa
