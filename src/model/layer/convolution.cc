#include "singa-like/model/layer/convolution.h"

#include <tuple>

#include "core/tensor/convolution_ops.h"
#include "core/tensor/grid_ops.h"
#include "core/tensor/trace.h"
#include "core/varying_axes.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/compact.h"
#include "model/layer/fused.h"
#include "model/layer/sides.h"
#include "model/optimizer/operator_norm.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"

namespace singa {

Convolution::Convolution(uint32_t outputs, uint32_t kernel, uint32_t stride, uint32_t pad,
                         bool bias)
    : Convolution() {
  *preset().mutable_convolution_conf() = SquareConvolution(outputs, kernel, stride, pad);
  preset().mutable_convolution_conf()->set_bias_term(bias);
}

void Convolution::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const ConvolutionConf& c = conf.convolution_conf();
  Require(c.output_pad().empty(),
          "output_pad has no effect on a convolution; it is for deconvolution");
  window_ = WindowOf(c, in_sample);
  spec_ = {PlanarWindow(window_), c.group()};
  Shape shape = {c.num_output(), ChannelsOf(in_sample) / c.group()};
  for (const WindowAxis& w : window_) shape.push_back(w.kernel);
  out_sample_shape_ = OutputSample(in_sample, [&](const Shape& x) {
    return is_planar() ? ConvolutionShape(spec_, x, shape) : GridOf(*this).OutputShape(x, shape);
  });
  AddParam({.role = "weight", .compactable = true}, shape,
           c.has_weight_filler() ? c.weight_filler() : MsraFiller(), ChannelsLastStrides(shape));
  if (c.bias_term()) AddParam({"bias"}, {c.num_output()}, c.bias_filler());
  AddWeightScale();
  InputBytesOf(conf);  // Which checks the range.
}

bool Convolution::is_planar() const { return IsPlanar(window_); }

const Tensor Convolution::Forward(int flag, const Tensor& x) { return Apply(flag, x, false); }

Tensor Convolution::Apply(int flag, const Tensor& x, bool rectified) {
  RequireSetUp();
  const GridConvolution grid = GridOf(*this);
  const Shape shape = is_planar() ? Shape(4) : grid.OutputShape(x.shape(), weight().shape());
  if (IsCompact(weight())) {
    RequirePrediction(flag, x, weight());
    return FromPlanes(ApplyInt8(grid.Images(x)), shape);
  }
  if (IsTracing() && !rectified) return ConvolveGrid(window_, x, weight(), bias(), spec_.groups);
  const Tensor input = ChannelsLast(x);  // Once, for both directions.
  const Tensor images = grid.Images(input);
  const Tensor filters = GridConvolution::Filters(weight());
  const Tensor y = rectified
                       ? Convolve(spec_, images, FilterBank(filters), {.bias = bias(), .low = 0})
                       : Convolve(spec_, images, filters, bias());
  if (flag == kTrain) Save(input);
  return FromPlanes(y, shape);
}

Tensor Convolution::ApplyInt8(const Tensor& images) const {
  const Tensor filters = GridConvolution::Filters(weight());
  const std::optional<ByteScale> bytes = InputBytesOf(conf());
  if (!bytes) return Convolve(spec_, images, Int8Weight{filters, weight_scale()}.Widened(), bias());
  return ConvolveInt8(
      spec_, images, *bytes, FilterBank(filters),
      {weight_scale() * bytes->step, bias().empty() ? FullLike(weight_scale(), 0) : bias()},
      kFloat32);
}

const Gradients Convolution::Backward(int /*flag*/, const Tensor& dy) {
  const Tensor x = Restore();
  if (is_planar()) return BackwardOfImages(x, dy);
  const GridConvolution grid = GridOf(*this);
  RequireGradientShape(dy, grid.OutputShape(x.shape(), weight().shape()));
  auto [dx, dparams] = BackwardOfImages(grid.Images(x), ToPlanes(ChannelsLast(dy)));
  if (!dx.empty()) dx = GradientThrough(std::bind_front(&GridConvolution::Images, grid), x, dx);
  if (!dparams[0].empty())
    dparams[0] = ChannelsLast(GradientThrough(GridConvolution::Filters, weight(), dparams[0]));
  return {dx, dparams};
}

Gradients Convolution::BackwardOfImages(const Tensor& images, const Tensor& dy) const {
  const Tensor filters = GridConvolution::Filters(weight());
  const Tensor slopes = ChannelsLast(dy);
  Gradients result = {{}, std::vector<Tensor>(bias().empty() ? 1 : 2)};
  auto& [dx, dparams] = result;
  if (context().input_gradient && context().param_gradients) {
    std::tie(dx, dparams[0]) = ConvolveGradients(spec_, images, slopes, filters);
  } else if (context().input_gradient) {
    dx = ConvolveInputGradient(spec_, slopes, filters, images.shape());
  } else if (context().param_gradients) {
    dparams[0] = ConvolveWeightGradient(spec_, images, slopes);
  }
  if (context().param_gradients && !bias().empty())
    dparams[1] = Reduce(ReduceOp::kSum, slopes.AsType(bias().data_type()), {0, 2, 3});
  return result;
}

double Convolution::flops() const {
  return 2.0 * weight().Size() * Product(SampleShape(WithVarying(out_sample_shape_, 1)));
}

LayerTraits Convolution::traits() const {
  LayerTraits traits = UsualTraits(this);
  if (conf().has_int8()) return traits;
  traits.takes_bfloat16 = is_planar();
  traits.linear_part = [this]() -> LinearPart {
    Require(!Varies(in_sample_shape()), "its operator norm needs images of a fixed size, got {}",
            in_sample_shape());
    const Shape image = WithBatch(1, in_sample_shape());
    const auto norm = [this](double p) {
      const Shape& w = weight().shape();
      const Tensor grouped = Reshape(
          weight(), {spec_.groups, w[0] / spec_.groups, w[1], weight().Size() / w[0] / w[1]});
      return Max(Reduce(ReduceOp::kSumAbs, grouped, {p == 1 ? 1U : 2U, 3}));
    };
    const auto apply = [this](const Tensor& v) {
      return ConvolveGrid(window_, v, weight(), {}, spec_.groups);
    };
    const auto transpose = [this, image, apply](const Tensor& u) {
      return is_planar() ? ConvolveInputGradient(spec_, u, weight(), image)
                         : GradientThrough(apply, Tensor(image, u.device(), u.data_type()), u);
    };
    return {norm,
            [this](const Tensor& /*x*/, const Tensor& y) { return SquaresBeforeBias(y, bias()); },
            {image, apply, transpose}};
  };
  if (!Varies(in_sample_shape()))
    traits.lipschitz = [this](double p) { return NormOfLinearPart(*this, weight(), p); };
  return traits;
}

}  // namespace singa
