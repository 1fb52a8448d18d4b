#include "singa-like/model/layer/batch_norm.h"

#include <algorithm>
#include <utility>

#include "core/tensor/pooling_ops.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/fused.h"
#include "model/layer/shared_statistics.h"
#include "model/optimizer/operator_norm.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

// After a sum, the limits' mask no longer follows from x.
bool MasksByOutput(const BatchNormTail& tail) { return tail.add && tail.limits != Limits{}; }

}  // namespace

void BatchNorm::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const BatchNormConf& c = conf.batchnorm_conf();
  Require(!in_sample.empty() && in_sample.size() <= 4,
          "needs samples [C] or [C, H, W], or else [C, L] or [C, D, H, W], got {}", in_sample);
  Require(!c.has_factor() || !c.has_momentum(), "set momentum or factor (1 - momentum), not both");
  const double given = c.has_momentum() ? c.momentum() : c.factor();
  Require(0 <= given && given <= 1, "{} must be in [0, 1], got {}",
          c.has_momentum() ? "momentum" : "factor", given);
  Require(c.epsilon() > 0, "epsilon must be above 0, got {}", c.epsilon());
  Require(c.scale_decay() >= 0, "scale_decay must not be negative, got {}", c.scale_decay());
  factor_ = c.has_momentum() ? 1 - given : given;

  const Shape shape = {in_sample[0]};
  AddGiven("weight", "scale", c.scale(), c.has_scale_filler() ? &c.scale_filler() : nullptr, 1);
  AddGiven("bias", "bias", c.bias(), c.has_bias_filler() ? &c.bias_filler() : nullptr, 0);
  AddParam({.role = "running_mean", .learnable = false}, shape, ConstantFiller(0));
  AddParam({.role = "running_var", .learnable = false}, shape, ConstantFiller(1));
}

void BatchNorm::AddGiven(const char* role, const char* setting,
                         const google::protobuf::RepeatedField<double>& values,
                         const FillerConf* filler, double otherwise) {
  const size_t index = param_values().size();
  AddParam({role}, {channels()}, filler != nullptr ? *filler : ConstantFiller(otherwise));
  if (values.empty()) return;
  const size_t count = values.size();
  Require(filler == nullptr && !param_specs()[index].has_filler(),
          "set {0} or a filler for it, not both", setting);
  Require(count == 1 || count == channels(),
          "{} has {} values; give one, or one for each of the {} channels", setting, count,
          channels());
  SetParam(index, Broadcast(Tensor::From({count}, std::vector(values.begin(), values.end())),
                            {channels()}));
}

const Tensor BatchNorm::Forward(int flag, const Tensor& x) { return ForwardFused(flag, {x}, {}); }

const Gradients BatchNorm::Backward(int /*flag*/, const Tensor& dy) {
  auto [inputs, params] = BackwardFused(dy, {});
  return {inputs[0], params};
}

Tensor BatchNorm::ForwardFused(int flag, const std::vector<Tensor>& inputs, const Tail& tail) {
  Normalization norm = {
      {runningMean(), runningVariance()}, bnScale(), bnBias(), epsilon(), tail.limits};
  Require(inputs.size() == (tail.add ? 2 : 1) && !(tail.add && tail.pooling),
          "expected one input, or two for a sum, which cannot be pooled");
  Require(inputs[0].nDim() >= 2 && inputs[0].shape(1) == channels(),
          "expected a batch [N, {}, ...], got {}", channels(), inputs[0].shape());
  const Tensor x = ChannelsLast(inputs[0]);
  const Tensor residual = tail.add ? inputs[1] : Tensor();
  if (flag != kTrain) {
    return tail.pooling ? NormalizeAndPool(norm, *tail.pooling, x) : Normalize(norm, x, residual);
  }

  const auto known = tail.from ? std::exchange(tail.from->moments, {}) : std::nullopt;
  norm.moments = TrainingMoments(x, known ? &*known : nullptr);
  Tensor choice;
  Tensor chosen;
  Tensor y = x;
  if (tail.to && tail.to->Joins(x.shape(0), context())) {
    tail.to->before = norm;
  } else {
    y = tail.pooling ? NormalizeAndPool(norm, *tail.pooling, x, &choice, &chosen)
                     : Normalize(norm, x, residual);
  }
  if (tail.pooling) {
    Save(choice);
    Save(chosen);
  }
  if (MasksByOutput(tail)) Save(y);
  Save(x);
  Save(norm.moments.mean);
  Save(norm.moments.variance);
  return y;
}

MultiGradients BatchNorm::BackwardFused(const Tensor& dy, const Tail& tail) {
  const Tensor variance = Restore();
  const Tensor mean = Restore();
  const Tensor x = Restore();
  const Tensor y = MasksByOutput(tail) ? Restore() : Tensor();
  const Tensor chosen = tail.pooling ? Restore() : x;
  const Tensor choice = tail.pooling ? Restore() : Tensor();
  Normalization norm = {{mean, variance}, bnScale(), bnBias(), epsilon(), tail.limits};
  Tensor g = dy;
  const NormalizationSums sums = tail.to && tail.to->Joins(x.shape(0), context())
                                     ? std::exchange(tail.to->sums, {})
                                     : NormalizeGradientSums(norm, chosen, &g, y);
  if (tail.add) norm.limits = {};  // g has passed them.

  MultiGradients result = {{Tensor()}, std::vector<Tensor>(4)};
  if (context().input_gradient) {
    const size_t count = CountFor(x);
    const NormalizationSums all =
        Shared() && count > 0 ? OverWholeBatch(context().share, sums) : sums;
    if (tail.pooling) {
      result.first[0] = NormalizeAndPoolGradient(norm, *tail.pooling, x, g, choice, all, count);
    } else if (tail.from && tail.from->layer.bias().empty() &&
               tail.from->Joins(x.shape(0), context())) {
      tail.from->after = {norm, x, all, count};
      result.first[0] = g;
    } else {
      result.first[0] = NormalizeGradient(norm, x, g, all, count);
    }
  }
  if (tail.add) result.first.push_back(g);
  if (context().param_gradients) {
    const double decay = conf().batchnorm_conf().scale_decay() * context().share.fraction();
    result.second[0] =
        decay == 0 ? sums.scale : Map(MapOp::kAxpby, sums.scale, bnScale(), 1, 2 * decay);
    result.second[1] = sums.bias;
  }
  return result;
}

size_t BatchNorm::Extent(size_t axis) const {
  RequireSetUp();
  return axis < in_sample_shape().size() ? in_sample_shape()[axis] : 1;
}

size_t BatchNorm::CountFor(const Tensor& x) const {
  const size_t samples = Shared() ? context().share.total : x.shape(0);
  const size_t count = samples * Product(SampleShape(x.shape())) / channels();
  return count > 1 && !Frozen() ? count : 0;
}

Moments BatchNorm::TrainingMoments(const Tensor& x, const Moments* known) {
  const auto count = static_cast<double>(CountFor(x));
  const auto update = [&](const Moments& moments, double correction) {
    const bool defer = conf().batchnorm_conf().defer_stats();
    UpdateStatistics({{runningMean(), moments.mean, factor_, 1, defer, Shared()},
                      {runningVariance(), moments.variance, factor_, correction, defer, Shared()}});
  };
  if (count == 0) {
    if (x.Size() > 0 && !Frozen()) WarnIfUntrained();
    // They may change before Backward.
    Moments running = {runningMean().Clone(), runningVariance().Clone()};
    // Another process may have samples enough, and all must offer something to the mean.
    if (context().local_statistics && !Frozen()) update(running, 1);
    return running;
  }
  Moments moments = known != nullptr ? *known : ChannelMoments(x);
  if (Shared()) moments = OverWholeBatch(context().share, moments);
  update(moments, count / (count - 1));
  return moments;
}

void BatchNorm::WarnIfUntrained() {
  if (std::exchange(checked_untrained_, true)) return;
  const auto all = [](const Tensor& values, double start) {
    return std::ranges::all_of(values.ToVector<double>(), [&](double v) { return v == start; });
  };
  if (all(runningMean(), 0) && all(runningVariance(), 1)) {
    Warn(fmt::format(
        "layer \"{}\" (batchnorm) trains on one value a channel, so it uses its "
        "running statistics, which were never updated; use a larger batch, or load trained ones",
        name()));
  }
}

LayerTraits BatchNorm::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.takes_bfloat16 = true;
  traits.traceable = false;
  traits.linear_part = [this]() -> LinearPart {
    return {[this](double /*p*/) { return Max(Abs(bnScale()) / Sqrt(runningVariance() + 1e-6)); },
            [this](const Tensor& x, const Tensor& /*y*/) {
              return Mult(SquaresFrom(2, x), Square(bnScale()) / (runningVariance() + epsilon()));
            }};
  };
  traits.lipschitz = [this](double p) { return NormOfLinearPart(*this, bnScale(), p); };
  traits.on_sample = [this](SampleSteps& s) {
    using enum MapOp;
    const auto deviation =
        s.Map(kSqrt, s.Map(kAdd, s.Constant(epsilon()), s.Channels(runningVariance())));
    const auto normal =
        s.Map(kDivide, s.Map(kSubtract, s.inputs[0], s.Channels(runningMean())), deviation);
    s.outputs = {
        s.Map(kAdd, s.Map(kMultiply, normal, s.Channels(bnScale())), s.Channels(bnBias()))};
  };
  return traits;
}

}  // namespace singa
