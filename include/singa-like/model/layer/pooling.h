#pragma once

#include "singa-like/core/grid_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/model/layer.h"
#include "singa-like/model/layer/window_compat.h"

namespace singa {

/// The maximum or the average of each window of signals [N, C, L], images [N, C, H, W] or
/// volumes [N, C, D, H, W].
class Pooling : public Layer, public WindowSizes<Pooling> {
 public:
  Pooling() : Layer("pooling") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  PoolingConf::PoolMethod pool_method() const { return conf().pooling_conf().pool(); }
  GridWindow window() const { return WindowFor(WithBatch(1, in_sample_shape())); }
  /// \internal Whether it takes images, pads both ends of an axis alike, and counts that in an
  /// average.
  bool is_planar() const;
  /// How it pools a batch of images of this shape, if it pads both ends of an axis alike.
  PoolingSpec SpecFor(const Shape& x) const;

 private:
  /// The window for a batch of this shape.
  GridWindow WindowFor(const Shape& x) const;
  Tensor PoolAnyGrid(const Tensor& x) const;

  GridWindow window_;
};

}  // namespace singa
