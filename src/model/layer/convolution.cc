#include "singa-like/model/layer/convolution.h"

#include <tuple>

#include "core/tensor/convolution_ops.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/compact.h"
#include "model/layer/sides.h"
#include "model/optimizer/operator_norm.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"

namespace singa {

Convolution::Convolution(uint32_t outputs, uint32_t kernel, uint32_t stride, uint32_t pad,
                         bool bias)
    : Convolution() {
  ConvolutionConf& c = *preset().mutable_convolution_conf();
  c.set_num_output(outputs);
  c.add_kernel_size(kernel);
  c.add_stride(stride);
  c.add_pad(pad);
  c.set_bias_term(bias);
}

void Convolution::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const ConvolutionConf& c = conf.convolution_conf();
  Require(in_sample.size() == 3, "needs images, [C, H, W], got {}", in_sample);
  Require(c.num_output() > 0, "needs convolution_conf.num_output above 0");
  Require(c.group() > 0, "needs convolution_conf.group above 0");
  Require(c.bias_term() || !c.has_bias_filler(), "bias_filler needs bias_term: true");
  spec_.groups = c.group();
  spec_.window = {
      Sides("kernel_size", c.kernel_size(), IfSet(c.has_kernel_h(), c.kernel_h()),
            IfSet(c.has_kernel_w(), c.kernel_w()), 0),
      Sides("stride", c.stride(), IfSet(c.has_stride_h(), c.stride_h()),
            IfSet(c.has_stride_w(), c.stride_w()), 1),
      Sides("pad", c.pad(), IfSet(c.has_pad_h(), c.pad_h()), IfSet(c.has_pad_w(), c.pad_w()), 0),
      Sides("dilation", c.dilation(), {}, {}, 1)};
  const auto [height, width] = spec_.window.kernel;
  Require(height > 0 && width > 0, "needs convolution_conf.kernel_size above 0");

  const Shape shape = {c.num_output(), ChannelsOf(in_sample) / c.group(), height, width};
  out_sample_shape_ =
      OutputSample(in_sample, [&](const Shape& x) { return ConvolutionShape(spec_, x, shape); });
  AddParam({.role = "weight", .compactable = true}, shape,
           c.has_weight_filler() ? c.weight_filler() : MsraFiller(), ChannelsLastStrides(shape));
  if (c.bias_term()) AddParam({"bias"}, {c.num_output()}, c.bias_filler());
  AddWeightScale();
  InputBytesOf(conf);  // Which checks the range.
}

const Tensor Convolution::Forward(int flag, const Tensor& x) { return Apply(flag, x, false); }

Tensor Convolution::Apply(int flag, const Tensor& x, bool rectified) {
  if (IsCompact(weight())) {
    RequirePrediction(flag, x, weight());
    return ApplyInt8(x);
  }
  const Tensor images = ChannelsLast(x);  // Once, for both directions.
  Tensor y = rectified ? Convolve(spec_, images, FilterBank(weight()), {.bias = bias(), .low = 0})
                       : Convolve(spec_, images, weight(), bias());
  if (flag == kTrain) Save(images);
  return y;
}

Tensor Convolution::ApplyInt8(const Tensor& x) const {
  const std::optional<ByteScale> bytes = InputBytesOf(conf());
  if (!bytes) return Convolve(spec_, x, Int8Weight{weight(), weight_scale()}.Widened(), bias());
  return ConvolveInt8(
      spec_, x, *bytes, FilterBank(weight()),
      {weight_scale() * bytes->step, bias().empty() ? FullLike(weight_scale(), 0) : bias()},
      kFloat32);
}

const Gradients Convolution::Backward(int /*flag*/, const Tensor& dy) {
  const Tensor x = Restore();
  const Tensor images = ChannelsLast(dy);
  Gradients result = {{}, std::vector<Tensor>(bias().empty() ? 1 : 2)};
  auto& [dx, dparams] = result;
  if (context().input_gradient && context().param_gradients) {
    std::tie(dx, dparams[0]) = ConvolveGradients(spec_, x, images, weight());
  } else if (context().input_gradient) {
    dx = ConvolveInputGradient(spec_, images, weight(), x.shape());
  } else if (context().param_gradients) {
    dparams[0] = ConvolveWeightGradient(spec_, x, images);
  }
  if (context().param_gradients && !bias().empty())
    dparams[1] = Reduce(ReduceOp::kSum, images.AsType(bias().data_type()), {0, 2, 3});
  return result;
}

double Convolution::flops() const {
  return 2.0 * weight().Size() * Product(SampleShape(WithVarying(out_sample_shape_, 1)));
}

LayerTraits Convolution::traits() const {
  LayerTraits traits = UsualTraits(this);
  if (conf().has_int8()) return traits;
  traits.takes_bfloat16 = true;
  traits.linear_part = [this]() -> LinearPart {
    Require(!Varies(in_sample_shape()), "its operator norm needs images of a fixed size, got {}",
            in_sample_shape());
    const Shape image = WithBatch(1, in_sample_shape());
    const auto norm = [this](double p) {
      const Shape& w = weight().shape();
      const Tensor grouped =
          Reshape(weight(), {spec_.groups, w[0] / spec_.groups, w[1], w[2], w[3]});
      return Max(Reduce(ReduceOp::kSumAbs, grouped, {p == 1 ? 1U : 2U, 3, 4}));
    };
    return {norm,
            [this](const Tensor& /*x*/, const Tensor& y) { return SquaresBeforeBias(y, bias()); },
            {image, [this](const Tensor& v) { return Convolve(spec_, v, weight()); },
             [this, image](const Tensor& u) {
               return ConvolveInputGradient(spec_, u, weight(), image);
             }}};
  };
  if (!Varies(in_sample_shape()))
    traits.lipschitz = [this](double p) { return NormOfLinearPart(*this, weight(), p); };
  return traits;
}

}  // namespace singa
