#pragma once

#include "singa-like/model/layer.h"

namespace singa {

/// y = exp(x)/Σ exp(x) along an axis. By default that is 1: the classes of [N, C], or each pixel's
/// of [N, C, H, W].
class Softmax : public Layer {
 public:
  Softmax() : Layer("softmax") {}

  using Layer::Backward;
  using Layer::Forward;
  using Layer::Setup;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  /// For Setup({3}, conf), which would fit both forms.
  void Setup(const size_t (&in_sample)[1], const LayerConf& conf) {
    Setup(Shape{in_sample[0]}, conf);
  }
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;
  bool IsCanonicalLinkOf(const Loss& loss) const override;

  /// Counted from the batch's axis, also where the settings count from the end.
  size_t axis() const { return axis_; }

 private:
  /// x with that axis and axis 1 swapped.
  Tensor Swapped(const Tensor& x) const;

  size_t axis_ = 1;
};

}  // namespace singa
