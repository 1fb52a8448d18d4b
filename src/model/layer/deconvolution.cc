#include "singa-like/model/layer/deconvolution.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/grid_ops.h"
#include "core/varying_axes.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/sides.h"
#include "singa-like/model/filler.h"

namespace singa {

Deconvolution::Deconvolution(uint32_t outputs, uint32_t kernel, uint32_t stride, uint32_t pad)
    : Deconvolution() {
  *preset().mutable_convolution_conf() = SquareConvolution(outputs, kernel, stride, pad);
}

void Deconvolution::Build(const Shape& in) {
  const ConvolutionConf& c = conf().convolution_conf();
  window_ = WindowOf(c, in);
  extra_ = ForEachAxis("output_pad", c.output_pad(), window_.size(), 0);
  const size_t channels = ChannelsOf(in);
  Require(channels % c.group() == 0 && c.num_output() % c.group() == 0,
          "group {} must divide the {} input and {} output channels", c.group(), channels,
          c.num_output());
  Shape shape = {channels, c.num_output() / c.group()};
  double inputs = static_cast<double>(channels) / c.group();  // That reach one output, on average.
  for (size_t i = 0; const WindowAxis& w : window_) {
    Require(extra_[i++] < std::max(w.stride, w.dilation),
            "output_pad {} must be less than the stride", extra_);
    shape.push_back(w.kernel);
    inputs *= std::max(static_cast<double>(w.kernel) / static_cast<double>(w.stride), 1.0);
  }
  AddParam({"weight"}, shape,
           c.has_weight_filler() ? c.weight_filler() : GaussianFiller(std::sqrt(2 / inputs)),
           ChannelsLastStrides(shape));
  if (c.bias_term()) AddParam({"bias"}, {c.num_output()}, c.bias_filler());
}

std::optional<Shape> Deconvolution::OutputShape(const std::vector<Shape>& in) const {
  return OutputSample(OnlyShape(in), [&](const Shape& x) {
    return TransposedShape(window_, x, conf().convolution_conf().num_output(), extra_);
  });
}

Tensor Deconvolution::Compute(const Tensor& x) {
  return ConvolveGridTransposed(window_, x, param(0), param(1), conf().convolution_conf().group(),
                                extra_);
}

double Deconvolution::flops() const {
  return 2.0 * static_cast<double>(param(0).Size() *
                                   Product(SampleShape(WithVarying(in_sample_shape(), 1))));
}

LayerTraits Deconvolution::traits() const { return UsualTraits(this); }

}  // namespace singa
