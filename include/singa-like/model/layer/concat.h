#pragma once

#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// Puts its inputs end to end along an axis. Axis 0 joins batches, which only works outside a Net.
class Concat : public Layer {
 public:
  Concat() : Layer("concat") {}

  using Layer::Backward;
  using Layer::Forward;
  using Layer::Setup;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  void Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) override;
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  /// For Backward(flag, {dy}), which would otherwise take the form with one input.
  MultiGradients Backward(int flag, std::initializer_list<Tensor> grads) {
    return Backward(flag, std::vector(grads));
  }
  LayerTraits traits() const override;

  /// Counted from the batch's axis, also where the settings count from the end.
  size_t axis() const { return axis_; }

 private:
  size_t axis_ = 1;
  size_t num_inputs_ = 0;
};

}  // namespace singa
