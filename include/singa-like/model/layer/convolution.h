#pragma once

#include "singa-like/core/grid_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/model/layer.h"
#include "singa-like/model/layer/window_compat.h"

namespace singa {

/// Cross-correlation of signals [N, C, L], images [N, C, H, W] or volumes [N, C, D, H, W] with a
/// weight [K, C / group, kernel...], plus a bias [K], if any.
class Convolution : public Layer, public WindowSizes<Convolution> {
 public:
  Convolution() : Layer("convolution") {}
  Convolution(uint32_t outputs, uint32_t kernel, uint32_t stride = 1, uint32_t pad = 0,
              bool bias = true);

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;
  double flops() const override;

  const GridWindow& window() const { return window_; }
  /// \internal Whether it takes images, and pads both ends of an axis alike.
  bool is_planar() const;
  /// The settings of a convolution of images that pads both ends of an axis alike.
  const ConvolutionSpec& spec() const { return spec_; }
  size_t num_filters() const { return weight().shape(0); }
  bool bias_term() const { return conf().convolution_conf().bias_term(); }
  const Tensor& weight() const { return param(0); }
  const Tensor& bias() const { return param(bias_term() ? 1 : SIZE_MAX); }
  /// \internal
  using Layer::weight_scale;
  void set_weight(const Tensor& value) { SetParam(0, value); }
  void set_bias(const Tensor& value) { SetParam(1, value); }

 private:
  friend struct FusedPass;
  /// Forward, and if `rectified` a ReLU in the same pass.
  Tensor Apply(int flag, const Tensor& x, bool rectified);
  // These two take the images of a GridConvolution.
  Tensor ApplyInt8(const Tensor& images) const;
  Gradients BackwardOfImages(const Tensor& images, const Tensor& dy) const;

  GridWindow window_;
  ConvolutionSpec spec_;
};

}  // namespace singa
