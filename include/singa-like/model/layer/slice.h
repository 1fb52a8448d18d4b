#pragma once

#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// Cuts its input into pieces along an axis. Axis 0 cuts the batch, which only works outside a Net.
class Slice : public Layer {
 public:
  Slice() : Layer("slice") {}

  using Layer::Backward;
  using Layer::Forward;
  using Layer::GetOutputSampleShape;
  using Layer::Setup;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  /// For Setup({3}, conf), which would fit both forms.
  void Setup(const size_t (&in_sample)[1], const LayerConf& conf) {
    Setup(Shape{in_sample[0]}, conf);
  }
  const Shape GetOutputSampleShape(int k) override;
  size_t output_count() const override { return conf().slice_conf().slice_point_size() + 1; }
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  /// For Forward(flag, {x}), which would otherwise take the form with one output.
  std::vector<Tensor> Forward(int flag, std::initializer_list<Tensor> inputs) {
    return Forward(flag, std::vector(inputs));
  }
  /// It needs no Forward before it, since the gradients show the input's shape.
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  LayerTraits traits() const override;

  /// Counted from the batch's axis, also where the settings count from the end.
  size_t axis() const { return axis_; }

 private:
  /// 0, the slice points, and the axis's length.
  std::vector<size_t> BoundsWithin(size_t length) const;

  size_t axis_ = 1;
};

}  // namespace singa
