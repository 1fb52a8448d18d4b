// Batch normalisation.
#include "core/tensor/norm_ops.h"

#include <algorithm>

#include "core/tensor/dispatch.h"
#include "core/tensor/formulas.h"
#include "core/tensor/pooling_ops.h"
#include "singa-like/core/nn_ops.h"

namespace singa {
namespace {

constexpr const char* kBatchNorm = "batch norm";

Shape ChannelShape(const char* op, const Tensor& x) {
  RequireImages(op, {{"x", x}});
  Require(x.nDim() >= 2, "{}: expected a batch [N, C, ...], got {}", op, x.shape());
  return {x.shape(1)};
}

// `other` as the kernels take it, after checking it against x.
Tensor Conformed(const char* op, const Tensor& x, const Argument& other, const Shape& shape) {
  RequireAlike(op, {{"x", x}, other});
  RequireShape(op, other, shape);
  return ChannelsLast(other.tensor);
}

// The same for what is in x's ComputingType.
Tensor Beside(const Tensor& x, const Argument& other, const Shape& shape) {
  RequireBeside(kBatchNorm, {{"x", x}, other});
  RequireShape(kBatchNorm, other, shape);
  return ChannelsLast(other.tensor);
}

Tensor PerChannel(const Tensor& x, const Argument& vector) {
  return Beside(x, vector, ChannelShape(kBatchNorm, x));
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
  Tensor sums = NewWideImage(x, ChannelShape(kBatchNorm, x));
  if (x.Size() == 0) sums.SetValue(0);
  return sums;
}

std::vector<size_t> AllButChannels(const Tensor& x) {
  std::vector<size_t> axes = Axes().In(x.nDim());
  std::erase(axes, 1);
  return axes;
}

/// A Normalization in the terms of the kernels' formulas.
struct ComposedNorm {
  using Value = composed::Value;
  ComposedNorm(const Normalization& norm, const Tensor& x)
      : inverse_deviation(Rsqrt(ForChannels(norm.moments.variance, x) + norm.epsilon)),
        channel{ForChannels(norm.moments.mean, x), ForChannels(norm.scale, x) * inverse_deviation,
                ForChannels(norm.bias, x)},
        limiter{Value(norm.limits.low), Value(norm.limits.high), norm.limits.passes_at_low} {}

  Tensor inverse_deviation;
  composed::Channel<Value> channel;
  composed::Limiter<Value> limiter;
};

Tensor ScaledAndShifted(Tensor x, const Tensor& scale, const Tensor& bias) {
  if (!scale.empty()) x = x * scale;
  return bias.empty() ? x : x + bias;
}

Tensor Standardized(const Tensor& x, const Axes& axes, double epsilon) {
  const Tensor centred = x - Mean(x, axes, kKeepAxes);
  return centred * Rsqrt(Mean(Square(centred), axes, kKeepAxes) + epsilon);
}

// The gradients of x, the scale and the bias in operations that can be differentiated again.
std::vector<Tensor> BatchNormGradients(const Tensor& x, const Tensor& scale, const Tensor& dy,
                                       double epsilon) {
  const std::vector<size_t> axes = AllButChannels(x);
  const Tensor normal = Standardized(x, axes, epsilon);
  const Tensor gain = ForChannels(scale, x) * Rsqrt(Var(x, axes, kKeepAxes, 0) + epsilon);
  return {gain * (dy - Mean(dy, axes, kKeepAxes) - normal * Mean(dy * normal, axes, kKeepAxes)),
          Sum(dy * normal, axes), Sum(dy, axes)};
}

}  // namespace

void Backend::ChannelMoments(const Tensor& x, Moments& moments) {
  const Tensor wide = x.AsType(kFloat64);
  moments.mean.CopyData(Mean(wide, AllButChannels(x)));
  moments.variance.CopyData(Var(wide, AllButChannels(x), false, 0));
}

void Backend::Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual,
                        Tensor& y) {
  const ComposedNorm formulas(norm, x);
  const Tensor normalized = formulas.channel.Output(x).tensor;
  y.CopyData(formulas.limiter.Output(residual.empty() ? normalized : normalized + residual).tensor);
}

void Backend::NormalizeGradientSums(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                    const Tensor& y, Tensor& masked, NormalizationSums& sums) {
  const ComposedNorm formulas(norm, x);
  const Tensor g = y.empty() ? formulas.limiter.Gradient(dy, formulas.channel.Output(x)).tensor
                             : singa::Map(MapOp::kReluGradient, dy, y);
  if (!masked.empty()) masked.CopyData(g);
  sums.scale.CopyData(
      Sum(g * (x - formulas.channel.mean.tensor) * formulas.inverse_deviation, AllButChannels(x)));
  sums.bias.CopyData(Sum(g, AllButChannels(x)));
}

void Backend::NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                const NormalizationSums& sums, size_t count, Tensor& dx) {
  const ComposedNorm formulas(norm, x);
  const composed::Value g = formulas.limiter.Gradient(dy, formulas.channel.Output(x));
  if (count == 0) return dx.CopyData((g * formulas.channel.gain).tensor);
  dx.CopyData(formulas.channel
                  .InputGradient(x, g, ForChannels(sums.bias, x) / count,
                                 ForChannels(sums.scale, x) / count * formulas.inverse_deviation)
                  .tensor);
}

Moments ChannelMoments(const Tensor& x) {
  Moments moments = {NewSums(x), NewSums(x)};
  Run("batch norm statistics", x,
      [&](Backend& backend) { backend.ChannelMoments(ChannelsLast(x), moments); });
  return moments;
}

Tensor Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual) {
  if (IsTracing() && residual.empty() && norm.limits == Limits{}) {
    return Noted({"BatchNorm",
                  {x, norm.scale, norm.bias, norm.moments.mean, norm.moments.variance},
                  {.reals = {norm.epsilon}}},
                 [&] { return Normalize(norm, x); });
  }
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
  Tensor places = choice != nullptr ? NewWideImage(x, y.shape()) : Tensor();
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
  const Tensor places = Beside(x, {"the choice", choice}, pooled);
  const NormalizationSums used = Conformed(sums, x, count);
  Tensor dx = NewImage(x, x.shape());
  const Geometry geometry = PoolingGeometry(spec, x.shape());
  Run("batch norm and pooling gradient", dx, [&](Backend& backend) {
    backend.NormalizeAndPoolGradient(checked, geometry, ChannelsLast(x), gradient, places, used,
                                     count, dx);
  });
  return dx;
}

Tensor BatchNormalize(const Tensor& x, const Tensor& scale, const Tensor& bias, Tensor running_mean,
                      Tensor running_variance, const BatchNormOptions& options) {
  if (x.data_type() == kBfloat16) {
    return BatchNormalize(x.AsType(kFloat32), scale, bias, running_mean, running_variance, options)
        .AsType(kBfloat16);
  }
  const Shape channels = ChannelShape(kBatchNorm, x.Detach());
  RequireShape(kBatchNorm, {"the scale", scale, kOptional}, channels);
  RequireShape(kBatchNorm, {"the bias", bias, kOptional}, channels);
  RequireShape(kBatchNorm, {"the running mean", running_mean, options.training}, channels);
  RequireShape(kBatchNorm, {"the running variance", running_variance, options.training}, channels);
  if (!options.training) {
    return ScaledAndShifted((x - ForChannels(running_mean, x)) *
                                Rsqrt(ForChannels(running_variance, x) + options.epsilon),
                            ForChannels(scale, x), ForChannels(bias, x));
  }
  const size_t count = x.Size() / std::max<size_t>(channels[0], 1);
  Require(count > 1, "batch norm: training needs more than one value a channel, got the shape {}",
          x.shape());
  const Tensor images = ChannelsLast(x);
  const Tensor gain = scale.empty() ? Repeated(1, channels, x) : scale;
  const Tensor offset = bias.empty() ? Repeated(0, channels, x) : bias;
  Operation op("BatchNormalize", {images, gain, offset});
  const Normalization norm = {ChannelMoments(images), gain.Detach(), offset.Detach(),
                              options.epsilon};
  const Tensor y = Normalize(norm, images);
  const double share = options.momentum;
  const double unbiased = static_cast<double>(count) / static_cast<double>(count - 1);
  if (!running_mean.empty())
    MapInto(&running_mean, MapOp::kAxpby, running_mean, norm.moments.mean, 1 - share, share);
  if (!running_variance.empty())
    MapInto(&running_variance, MapOp::kAxpby, running_variance, norm.moments.variance, 1 - share,
            share * unbiased);
  return op.Result(y, [norm, count, x = op.Save(images), scale = op.Save(gain)](
                          const std::vector<Tensor>& dy, const std::vector<bool>& wanted) {
    const Tensor gain = *scale;
    if (IsRecording()) return BatchNormGradients(*x, gain, dy[0], norm.epsilon);
    Tensor g = dy[0];
    const NormalizationSums sums = NormalizeGradientSums(norm, *x, &g);
    return std::vector{wanted[0] ? NormalizeGradient(norm, *x, g, sums, count) : Tensor(),
                       sums.scale, sums.bias};
  });
}

}  // namespace singa
