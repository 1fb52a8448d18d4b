// Convolution and pooling.
#include "core/tensor/convolution_ops.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/pooling_ops.h"
#include "singa-like/core/nn_ops.h"

namespace singa {
namespace {

constexpr const char* kConvolution = "convolution";
constexpr const char* kPooling = "pooling";

Shape Pair(const std::array<size_t, 2>& sizes) { return {sizes[0], sizes[1]}; }

// How far the window can move along an axis: 0 for height, 1 for width.
size_t Travel(const char* op, const Window& window, const Shape& x, size_t axis) {
  Require(x.size() == 4, "{}: expected images, [N, C, H, W], got {}", op, x);
  Require(x[1] > 0 && x[2 + axis] > 0, "{}: the images {} have no values", op, x);
  Require(window.kernel[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0,
          "{}: the kernel {}, stride {} and dilation {} must be above 0", op, Pair(window.kernel),
          Pair(window.stride), Pair(window.dilation));
  const size_t reach = Product({window.kernel[axis] - 1, window.dilation[axis]});
  const size_t padded = x[2 + axis] + Product({2, window.pad[axis]});
  Require(reach < padded,
          "{}: a kernel of {} with dilation {} does not fit images of {} padded by {}", op,
          Pair(window.kernel), Pair(window.dilation), Shape{x[2], x[3]}, Pair(window.pad));
  return padded - reach - 1;
}

Geometry MakeGeometry(const Window& w, const Shape& x, const Shape& y, size_t groups) {
  return {x[0],     x[1],          x[2],          x[3],        y[1],        y[2],
          y[3],     w.kernel[0],   w.kernel[1],   w.stride[0], w.stride[1], w.pad[0],
          w.pad[1], w.dilation[0], w.dilation[1], groups};
}

}  // namespace

Shape ConvolutionShape(const ConvolutionSpec& spec, const Shape& x, const Shape& weight) {
  const Window& window = spec.window;
  const size_t height = Travel(kConvolution, window, x, 0) / window.stride[0] + 1;
  const size_t width = Travel(kConvolution, window, x, 1) / window.stride[1] + 1;
  Require(weight.size() == 4 && weight[0] > 0 && weight[2] == window.kernel[0] &&
              weight[3] == window.kernel[1],
          "convolution: expected a weight [K, C / groups, {}, {}], got {}", window.kernel[0],
          window.kernel[1], weight);
  Require(spec.groups > 0 && x[1] % spec.groups == 0 && weight[0] % spec.groups == 0,
          "convolution: group {} must divide the {} input and {} output channels", spec.groups,
          x[1], weight[0]);
  Require(x[1] == weight[1] * spec.groups, "convolution: expected {} channels, got the input {}",
          weight[1] * spec.groups, x);
  return {x[0], weight[0], height, width};
}

Tensor Convolve(const ConvolutionSpec& spec, const Tensor& x, const Tensor& weight,
                const Tensor& bias) {
  return Convolve(spec, x, FilterBank(weight), {.bias = bias});
}

Tensor Convolve(const ConvolutionSpec& spec, const Tensor& x, const FilterBank& filters,
                const Epilogue& epilogue) {
  const Argument bias = {"the bias", epilogue.bias, kOptional};
  const Argument residual = {"the residual", epilogue.residual, kOptional};
  RequireFloating(kConvolution, {{"x", x}, {"the weight", filters.like()}, bias, residual});
  Tensor y = NewImage(x, ConvolutionShape(spec, x.shape(), filters.like().shape()));
  RequireShape(kConvolution, bias, {y.shape(1)});
  RequireShape(kConvolution, residual, y.shape());
  const Geometry geometry = MakeGeometry(spec.window, x.shape(), y.shape(), spec.groups);
  Run("convolution", y, [&](Backend& backend) {
    backend.Convolve(
        geometry, ChannelsLast(x), filters,
        {Contiguous(epilogue.bias), ChannelsLast(epilogue.residual), epilogue.low, epilogue.high},
        y);
  });
  return y;
}

Tensor ConvolveInputGradient(const ConvolutionSpec& spec, const Tensor& dy, const Tensor& weight,
                             const Shape& x_shape) {
  RequireFloating(kConvolution, {{"the gradient", dy}, {"the weight", weight}});
  RequireShape(kConvolution, {"the gradient", dy}, ConvolutionShape(spec, x_shape, weight.shape()));
  Tensor dx = NewImage(dy, x_shape);
  const Geometry geometry = MakeGeometry(spec.window, x_shape, dy.shape(), spec.groups);
  Run("convolution input gradient", dx, [&](Backend& backend) {
    backend.ConvolveInputGradient(geometry, ChannelsLast(dy), ChannelsLast(weight), dx);
  });
  return dx;
}

Tensor ConvolveWeightGradient(const ConvolutionSpec& spec, const Tensor& x, const Tensor& dy) {
  RequireFloating(kConvolution, {{"x", x}, {"the gradient", dy}});
  Require(spec.groups > 0, "convolution: group must be above 0");
  const Shape shape = {dy.shape(1), x.shape(1) / spec.groups, spec.window.kernel[0],
                       spec.window.kernel[1]};
  RequireShape(kConvolution, {"the gradient", dy}, ConvolutionShape(spec, x.shape(), shape));
  Tensor dweight = NewImage(x, shape);
  if (x.Size() == 0) return dweight.SetValue(0), dweight;
  const Geometry geometry = MakeGeometry(spec.window, x.shape(), dy.shape(), spec.groups);
  Run("convolution weight gradient", dweight, [&](Backend& backend) {
    backend.ConvolveWeightGradient(geometry, ChannelsLast(x), ChannelsLast(dy), dweight);
  });
  return dweight;
}

std::pair<Tensor, Tensor> ConvolveGradients(const ConvolutionSpec& spec, const Tensor& x,
                                            const Tensor& dy, const Tensor& weight) {
  RequireFloating(kConvolution, {{"x", x}, {"the gradient", dy}, {"the weight", weight}});
  RequireShape(kConvolution, {"the gradient", dy},
               ConvolutionShape(spec, x.shape(), weight.shape()));
  Tensor dx = NewImage(x, x.shape());
  Tensor dweight = NewImage(x, weight.shape());
  if (x.Size() == 0) dweight.SetValue(0);
  const Geometry geometry = MakeGeometry(spec.window, x.shape(), dy.shape(), spec.groups);
  Run("convolution gradients", dx, [&](Backend& backend) {
    backend.ConvolveGradients(geometry, ChannelsLast(x), ChannelsLast(dy), ChannelsLast(weight), dx,
                              dweight);
  });
  return {dx, dweight};
}

Shape PoolingShape(const PoolingSpec& spec, const Shape& x) {
  const Window& window = spec.window;
  Require(Pair(window.dilation) == Shape{1, 1}, "pooling: dilation is not supported");
  Shape y = x;
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t travel = Travel(kPooling, window, x, axis);
    const size_t stride = window.stride[axis];
    Require(window.pad[axis] < window.kernel[axis],
            "pooling: pad {} must be less than the kernel {}", Pair(window.pad),
            Pair(window.kernel));
    size_t moves = spec.ceil ? DivideUp(travel, stride) : travel / stride;
    if (moves * stride >= x[2 + axis] + window.pad[axis]) --moves;
    y[2 + axis] = moves + 1;
  }
  // A place in the window is kept in the tensor's own type.
  Require(!spec.maximum || Product(Pair(window.kernel)) <= 1U << 24,
          "pooling: the kernel {} has more than 2^24 places", Pair(window.kernel));
  return y;
}

Geometry PoolingGeometry(const PoolingSpec& spec, const Shape& x) {
  return MakeGeometry(spec.window, x, PoolingShape(spec, x), 1);
}

Tensor Pool(const PoolingSpec& spec, const Tensor& x, Tensor* choice) {
  RequireFloating(kPooling, {{"x", x}});
  Tensor y = NewImage(x, PoolingShape(spec, x.shape()));
  Tensor places = choice != nullptr && spec.maximum ? NewImage(x, y.shape()) : Tensor();
  const Geometry geometry = PoolingGeometry(spec, x.shape());
  Run("pooling", y,
      [&](Backend& backend) { backend.Pool(geometry, spec.maximum, ChannelsLast(x), y, places); });
  if (choice != nullptr) *choice = places;
  return y;
}

Tensor PoolGradient(const PoolingSpec& spec, const Tensor& dy, const Tensor& choice,
                    const Shape& x_shape) {
  const Tensor places = spec.maximum ? choice : Tensor();
  RequireFloating(kPooling, {{"the gradient", dy}, {"the choice", places, !spec.maximum}});
  RequireShape(kPooling, {"the gradient", dy}, PoolingShape(spec, x_shape));
  RequireShape(kPooling, {"the choice", places, kOptional}, dy.shape());
  Tensor dx = NewImage(dy, x_shape);
  const Geometry geometry = PoolingGeometry(spec, x_shape);
  Run("pooling gradient", dx, [&](Backend& backend) {
    backend.PoolGradient(geometry, ChannelsLast(dy), ChannelsLast(places), dx);
  });
  return dx;
}

}  // namespace singa
