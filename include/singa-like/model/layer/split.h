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
  /// For Setup({3}, conf), which would fit both forms.
  void Setup(const size_t (&in_sample)[1], const LayerConf& conf) {
    Setup(Shape{in_sample[0]}, conf);
  }
  size_t output_count() const override { return output_size(); }
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  /// For Forward(flag, {x}), which would otherwise take the form with one output.
  std::vector<Tensor> Forward(int flag, std::initializer_list<Tensor> inputs) {
    return Forward(flag, std::vector(inputs));
  }
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  LayerTraits traits() const override;

  size_t output_size() const { return output_size_; }

 private:
  size_t output_size_ = 0;
};

}  // namespace singa
