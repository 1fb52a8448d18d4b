#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// y = x above 0, else a·x. The learned slope a is [C], or [1] where the channels share it.
class PReLU : public Layer {
 public:
  PReLU() : Layer("prelu") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  bool Channel_shared() const { return conf().prelu_conf().channel_shared(); }
  const std::string& Format() const { return conf().prelu_conf().format(); }
  /// \internal Whether the channels are the last axis, and not axis 1.
  bool channels_last() const { return channels_last_; }
  const Tensor& A() const { return param(0); }
  void Set_a(const Tensor& value) { SetParam(0, value); }

 private:
  Tensor SlopesFor(const Tensor& x) const;

  bool channels_last_ = false;
};

}  // namespace singa
