// Convolution and its two gradients. Each of the three is linear in both of its operands, and has
// the other two for its derivatives.
#include "core/tensor/convolution_ops.h"

#include <tuple>

#include "core/tensor/dispatch.h"
#include "core/tensor/windows.h"

namespace singa {
namespace {

constexpr const char* kConvolution = "convolution";

// Splits an axis of channels into [groups, channels of a group].
Tensor InGroups(const Tensor& x, size_t axis, size_t groups) {
  Shape shape = x.shape();
  shape[axis] /= groups;
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), groups);
  return Reshape(x, shape);
}

// [groups, K / groups, C / groups, taps]
Tensor GroupedFilters(const Geometry& g, const Tensor& weight) {
  return InGroups(FlattenAxes(weight, 2, 3), 0, g.groups);
}

}  // namespace

void Backend::Convolve(const Geometry& g, const Tensor& x, const FilterBank& filters,
                       const Epilogue& epilogue, Tensor& y) {
  y.CopyData(Einsum("ngchwt,gkct->ngkhw",
                    {InGroups(Unfold(g, x, 0), 1, g.groups), GroupedFilters(g, filters.Plain())}));
  if (!epilogue.bias.empty()) y += Unsqueeze(epilogue.bias, {1, 2});
  if (!epilogue.residual.empty()) y += epilogue.residual;
  MapInto(&y, MapOp::kClip, y, 0.0, epilogue.low, epilogue.high);
  if (epilogue.function) y.CopyData((*epilogue.function)(y));
}

void Backend::ConvolveInputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight,
                                    Tensor& dx) {
  const Tensor windows =
      Einsum("ngkhw,gkct->ngchwt", {InGroups(dy, 1, g.groups), GroupedFilters(g, weight)});
  dx.CopyData(Fold(g, FlattenAxes(windows, 1, 2)));
}

void Backend::ConvolveWeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy,
                                     Tensor& dweight) {
  dweight.CopyData(Einsum("ngkhw,ngchwt->gkct",
                          {InGroups(dy, 1, g.groups), InGroups(Unfold(g, x, 0), 1, g.groups)}));
}

void Backend::ConvolveGradients(const Geometry& g, const Tensor& x, const Tensor& dy,
                                const Tensor& weight, Tensor& dx, Tensor& dweight) {
  ConvolveWeightGradient(g, x, dy, dweight);
  ConvolveInputGradient(g, dy, weight, dx);
}

void RequireChannelGroups(size_t groups, const Shape& x, const Shape& weight) {
  Require(groups > 0 && x[1] % groups == 0 && weight[0] % groups == 0,
          "convolution: group {} must divide the {} input and {} output channels", groups, x[1],
          weight[0]);
  Require(x[1] == weight[1] * groups, "convolution: expected {} channels, got the input {}",
          weight[1] * groups, x);
}

Shape ConvolutionShape(const ConvolutionSpec& spec, const Shape& x, const Shape& weight) {
  const Window& window = spec.window;
  const size_t height = Travel(kConvolution, window, x, 0) / window.stride[0] + 1;
  const size_t width = Travel(kConvolution, window, x, 1) / window.stride[1] + 1;
  Require(weight.size() == 4 && weight[0] > 0 && weight[2] == window.kernel[0] &&
              weight[3] == window.kernel[1],
          "convolution: expected a weight [K, C / groups, {}, {}], got {}", window.kernel[0],
          window.kernel[1], weight);
  RequireChannelGroups(spec.groups, x, weight);
  return {x[0], weight[0], height, width};
}

Tensor Convolve(const ConvolutionSpec& spec, const Tensor& x, const Tensor& weight,
                const Tensor& bias) {
  if (IsTracing()) {
    return Noted({"Conv", {x, weight, bias}, {IntsOf(NotedWindow(spec.window), spec.groups)}},
                 [&] { return Convolve(spec, x, weight, bias); });
  }
  if (NeedsWidening(x)) return Convolve(spec, x.AsType(kFloat32), weight, bias).AsType(kBfloat16);
  const Tensor images = x.nDim() == 4 ? ChannelsLast(x) : x;  // Once, for both directions.
  Operation op("Convolve", {images, weight, bias});
  return op.Result(
      Convolve(spec, images, FilterBank(weight), {.bias = bias}),
      [spec, shape = x.shape(), x = op.Save(images, op.wants(1)), w = op.Save(weight, op.wants(0))](
          const std::vector<Tensor>& gradients, const std::vector<bool>& wanted) {
        const Tensor dy = ChannelsLast(gradients[0]);
        std::vector<Tensor> found(3);
        if (wanted[0] && wanted[1] && !IsRecording()) {
          std::tie(found[0], found[1]) = ConvolveGradients(spec, *x, dy, *w);
        } else {
          if (wanted[0]) found[0] = ConvolveInputGradient(spec, dy, *w, shape);
          if (wanted[1]) found[1] = ConvolveWeightGradient(spec, *x, dy);
        }
        if (wanted[2]) found[2] = Sum(dy.AsType(ComputingType(dy)), {0, 2, 3});
        return found;
      });
}

Tensor Convolve(const ConvolutionSpec& spec, const Tensor& x, const FilterBank& filters,
                const Epilogue& epilogue) {
  const Argument bias = {"the bias", epilogue.bias, kOptional};
  const Argument residual = {"the residual", epilogue.residual, kOptional};
  RequireImages(kConvolution, {{"x", x}, residual});
  RequireBeside(kConvolution, {{"x", x}, {"the weight", filters.like()}, bias});
  Tensor y = NewImage(x, ConvolutionShape(spec, x.shape(), filters.like().shape()));
  RequireShape(kConvolution, bias, {y.shape(1)});
  RequireShape(kConvolution, residual, y.shape());
  const Geometry geometry = MakeGeometry(spec.window, x.shape(), y.shape(), spec.groups);
  Run("convolution", y, [&](Backend& backend) {
    backend.Convolve(geometry, ChannelsLast(x), filters,
                     {Contiguous(epilogue.bias), ChannelsLast(epilogue.residual), epilogue.low,
                      epilogue.high, epilogue.function},
                     y);
  });
  return y;
}

Tensor ConvolveInputGradient(const ConvolutionSpec& spec, const Tensor& dy, const Tensor& weight,
                             const Shape& x_shape) {
  Operation op("ConvolveInputGradient", {dy, weight});
  RequireImages(kConvolution, {{"the gradient", dy}});
  RequireBeside(kConvolution, {{"the gradient", dy}, {"the weight", weight}});
  RequireShape(kConvolution, {"the gradient", dy}, ConvolutionShape(spec, x_shape, weight.shape()));
  Tensor dx = NewImage(dy, x_shape);
  const Geometry geometry = MakeGeometry(spec.window, x_shape, dy.shape(), spec.groups);
  Run("convolution input gradient", dx, [&](Backend& backend) {
    backend.ConvolveInputGradient(geometry, ChannelsLast(dy), ChannelsLast(weight), dx);
  });
  return op.Result(dx, [spec, dy = op.Save(dy, op.wants(1)), w = op.Save(weight, op.wants(0))](
                           const Tensor& g, size_t input) {
    return input == 0 ? Convolve(spec, g, *w) : ConvolveWeightGradient(spec, g, *dy);
  });
}

Tensor ConvolveWeightGradient(const ConvolutionSpec& spec, const Tensor& x, const Tensor& dy) {
  Operation op("ConvolveWeightGradient", {x, dy});
  RequireImages(kConvolution, {{"x", x}, {"the gradient", dy}});
  Require(spec.groups > 0, "convolution: group must be above 0");
  const Shape shape = {dy.shape(1), x.shape(1) / spec.groups, spec.window.kernel[0],
                       spec.window.kernel[1]};
  RequireShape(kConvolution, {"the gradient", dy}, ConvolutionShape(spec, x.shape(), shape));
  Tensor dweight = NewWideImage(x, shape);
  if (x.Size() == 0) dweight.SetValue(0);
  const Geometry geometry = MakeGeometry(spec.window, x.shape(), dy.shape(), spec.groups);
  Run("convolution weight gradient", x, [&](Backend& backend) {
    backend.ConvolveWeightGradient(geometry, ChannelsLast(x), ChannelsLast(dy), dweight);
  });
  return op.Result(dweight, [spec, x_shape = x.shape(), x = op.Save(x, op.wants(1)),
                             dy = op.Save(dy, op.wants(0))](const Tensor& g, size_t input) {
    return input == 0 ? ConvolveInputGradient(spec, *dy, g, x_shape) : Convolve(spec, *x, g);
  });
}

std::pair<Tensor, Tensor> ConvolveGradients(const ConvolutionSpec& spec, const Tensor& x,
                                            const Tensor& dy, const Tensor& weight) {
  RequireImages(kConvolution, {{"x", x}, {"the gradient", dy}});
  RequireBeside(kConvolution, {{"x", x}, {"the weight", weight}});
  RequireShape(kConvolution, {"the gradient", dy},
               ConvolutionShape(spec, x.shape(), weight.shape()));
  Tensor dx = NewImage(x, x.shape());
  Tensor dweight = NewWideImage(x, weight.shape());
  if (x.Size() == 0) dweight.SetValue(0);
  const Geometry geometry = MakeGeometry(spec.window, x.shape(), dy.shape(), spec.groups);
  Run("convolution gradients", dx, [&](Backend& backend) {
    backend.ConvolveGradients(geometry, ChannelsLast(x), ChannelsLast(dy), ChannelsLast(weight), dx,
                              dweight);
  });
  return {dx, dweight};
}

Tensor ConvolveTransposed(const ConvolutionSpec& spec, const Tensor& x, const Tensor& weight,
                          const Tensor& bias, std::array<size_t, 2> extra) {
  if (IsTracing()) {
    return Noted({"ConvTranspose",
                  {x, weight, bias},
                  {IntsOf(NotedWindow(spec.window), spec.groups, extra)}},
                 [&] { return ConvolveTransposed(spec, x, weight, bias, extra); });
  }
  Require(
      x.nDim() == 4 && weight.nDim() == 4 && x.shape(1) == weight.shape(0),
      "transposed convolution: expected images [N, C, H, W] and a weight [C, ...], got {} and {}",
      x.shape(), weight.shape());
  const Window& w = spec.window;
  Shape shape = {x.shape(0), weight.shape(1) * spec.groups};
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t reach = ((x.shape(2 + axis) - 1) * w.stride[axis]) +
                         ((w.kernel[axis] - 1) * w.dilation[axis]) + 1 + extra[axis];
    Require(extra[axis] < w.stride[axis],
            "transposed convolution: the output padding {} must be less than the stride {}",
            Pair(extra), Pair(w.stride));
    Require(reach > 2 * w.pad[axis], "transposed convolution: the padding {} leaves no output",
            Pair(w.pad));
    shape.push_back(reach - (2 * w.pad[axis]));
  }
  RequireShape("transposed convolution", {"the bias", bias, kOptional}, {shape[1]});
  const Tensor y = ConvolveInputGradient(spec, x, weight, shape);
  return bias.empty() ? y : y + Unsqueeze(bias, {1, 2});
}

}  // namespace singa
