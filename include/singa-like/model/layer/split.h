#pragma once

#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// Gives its input several times, without copying it, and sums the gradients that come back.
class Split : public Layer {
 public:
  Split() : Layer("split") {}

  using Layer::Backward;
  using Layer::Forward;
  using Layer::Setup;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  size_t output_count() const override { return output_size(); }
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  LayerTraits traits() const override;

  size_t output_size() const { return output_size_; }

 private:
  size_t output_size_ = 0;
};

}  // namespace singa
