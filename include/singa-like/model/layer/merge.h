#pragma once

#include <vector>
#include "singa-like/model/layer.h"

namespace singa {

/// The sum of its inputs, which have one shape. Its type is "add", or "merge".
class Merge : public Layer {
 public:
  Merge() : Layer("add") {}

  using Layer::Backward;
  using Layer::Forward;
  using Layer::Setup;
  void Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) override;
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  LayerTraits traits() const override;
};

}  // namespace singa
