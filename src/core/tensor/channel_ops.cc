// Operations along axis 1: batch normalisation and softmax.
#include "core/tensor/dispatch.h"
#include "core/tensor/norm_ops.h"
#include "core/tensor/pooling_ops.h"
#include "singa-like/core/nn_ops.h"

namespace singa {
namespace {

constexpr const char* kBatchNorm = "batch norm";

Shape ChannelShape(const char* op, const Tensor& x) {
  RequireFloating(op, {{"x", x}});
  Require(x.nDim() >= 2, "{}: expected a batch [N, C, ...], got {}", op, x.shape());
  return {x.shape(1)};
}

// `other` as the kernels take it, after checking it against x.
Tensor Conformed(const char* op, const Tensor& x, const Argument& other, const Shape& shape) {
  RequireAlike(op, {{"x", x}, other});
  RequireShape(op, other, shape);
  return ChannelsLast(other.tensor);
}

Tensor PerChannel(const Tensor& x, const Argument& vector) {
  return Conformed(kBatchNorm, x, vector, ChannelShape(kBatchNorm, x));
}

Normalization Conformed(const Normalization& norm, const Tensor& x) {
  return {{PerChannel(x, {"the mean", norm.moments.mean}),
           PerChannel(x, {"the variance", norm.moments.variance})},
          PerChannel(x, {"the scale", norm.scale}),
          PerChannel(x, {"the bias", norm.bias}),
          norm.epsilon,
          norm.limits};
}

// Constant moments, whose count is 0, need no sums.
NormalizationSums Conformed(const NormalizationSums& sums, const Tensor& x, size_t count) {
  if (count == 0) return {};
  return {PerChannel(x, {"the scale's sum", sums.scale}),
          PerChannel(x, {"the bias's sum", sums.bias})};
}

Shape PooledShape(const PoolingSpec& spec, const Tensor& x) {
  Require(spec.maximum, "batch norm: only max pooling can be joined to it");
  return PoolingShape(spec, x.shape());
}

// For a kernel to write. It does not run on an empty batch, whose sums are 0.
Tensor NewSums(const Tensor& x) {
  Tensor sums = NewResult(x, ChannelShape(kBatchNorm, x));
  if (x.Size() == 0) sums.SetValue(0);
  return sums;
}

}  // namespace

Moments ChannelMoments(const Tensor& x) {
  Moments moments = {NewSums(x), NewSums(x)};
  Run("batch norm statistics", x,
      [&](Backend& backend) { backend.ChannelMoments(ChannelsLast(x), moments); });
  return moments;
}

Tensor Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual) {
  const Normalization checked = Conformed(norm, x);
  const Tensor added = Conformed(kBatchNorm, x, {"the residual", residual, kOptional}, x.shape());
  Tensor y = NewImage(x, x.shape());
  Run("batch norm", y, [&](Backend& b) { b.Normalize(checked, ChannelsLast(x), added, y); });
  return y;
}

NormalizationSums NormalizeGradientSums(const Normalization& norm, const Tensor& x, Tensor* dy,
                                        const Tensor& y) {
  const Normalization checked = Conformed(norm, x);
  *dy = Conformed(kBatchNorm, x, {"the gradient", *dy}, x.shape());
  const bool relu = norm.limits == Limits::Relu();
  Require(y.empty() || relu || norm.limits == Limits{},
          "batch norm: a clip's mask does not follow from y; clip after the residual separately");
  const Tensor output = relu ? Conformed(kBatchNorm, x, {"y", y, kOptional}, x.shape()) : Tensor();
  Tensor masked = output.empty() ? Tensor() : NewImage(x, x.shape());
  NormalizationSums sums = {NewSums(x), NewSums(x)};
  Run("batch norm gradient sums", x, [&](Backend& backend) {
    backend.NormalizeGradientSums(checked, ChannelsLast(x), *dy, output, masked, sums);
  });
  if (!masked.empty()) *dy = masked;
  return sums;
}

Tensor NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                         const NormalizationSums& sums, size_t count) {
  const Normalization checked = Conformed(norm, x);
  const Tensor gradient = Conformed(kBatchNorm, x, {"the gradient", dy}, x.shape());
  const NormalizationSums used = Conformed(sums, x, count);
  Tensor dx = NewImage(x, x.shape());
  Run("batch norm gradient", dx, [&](Backend& backend) {
    backend.NormalizeGradient(checked, ChannelsLast(x), gradient, used, count, dx);
  });
  return dx;
}

Tensor NormalizeAndPool(const Normalization& norm, const PoolingSpec& spec, const Tensor& x,
                        Tensor* choice, Tensor* chosen) {
  const Normalization checked = Conformed(norm, x);
  Tensor y = NewImage(x, PooledShape(spec, x));
  Tensor places = choice != nullptr ? NewImage(x, y.shape()) : Tensor();
  Tensor values = choice != nullptr ? NewImage(x, y.shape()) : Tensor();
  const Geometry geometry = PoolingGeometry(spec, x.shape());
  Run("batch norm and pooling", y, [&](Backend& backend) {
    backend.NormalizeAndPool(checked, geometry, ChannelsLast(x), y, places, values);
  });
  if (choice != nullptr) *choice = places;
  if (chosen != nullptr) *chosen = values;
  return y;
}

Tensor NormalizeAndPoolGradient(const Normalization& norm, const PoolingSpec& spec, const Tensor& x,
                                const Tensor& dy, const Tensor& choice,
                                const NormalizationSums& sums, size_t count) {
  const Normalization checked = Conformed(norm, x);
  const Shape pooled = PooledShape(spec, x);
  const Tensor gradient = Conformed(kBatchNorm, x, {"the gradient", dy}, pooled);
  const Tensor places = Conformed(kBatchNorm, x, {"the choice", choice}, pooled);
  const NormalizationSums used = Conformed(sums, x, count);
  Tensor dx = NewImage(x, x.shape());
  const Geometry geometry = PoolingGeometry(spec, x.shape());
  Run("batch norm and pooling gradient", dx, [&](Backend& backend) {
    backend.NormalizeAndPoolGradient(checked, geometry, ChannelsLast(x), gradient, places, used,
                                     count, dx);
  });
  return dx;
}

Tensor SoftMax(const Tensor& x) {
  if (x.nDim() == 1) return Reshape(SoftMax(Reshape(x, {1, x.Size()})), x.shape());
  ChannelShape("softmax", x);
  Tensor y = NewImage(x, x.shape());
  Run("softmax", y, [&](Backend& backend) { backend.SoftMax(ChannelsLast(x), y); });
  return y;
}

Tensor SoftMaxGradient(const Tensor& y, const Tensor& dy) {
  ChannelShape("softmax", y);
  const Tensor gradient = Conformed("softmax", y, {"the gradient", dy}, y.shape());
  Tensor dx = NewImage(y, y.shape());
  Run("softmax gradient", dx,
      [&](Backend& b) { b.SoftMaxGradient(ChannelsLast(y), gradient, dx); });
  return dx;
}

}  // namespace singa
