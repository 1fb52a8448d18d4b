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
  /// For Setup({3}, conf), which would fit both forms.
  void Setup(const size_t (&in_sample)[1], const LayerConf& conf) {
    Setup(Shape{in_sample[0]}, conf);
  }
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  /// For Backward(flag, {dy}), which would otherwise take the form with one input.
  MultiGradients Backward(int flag, std::initializer_list<Tensor> grads) {
    return Backward(flag, std::vector(grads));
  }
  LayerTraits traits() const override;
};

}  // namespace singa
