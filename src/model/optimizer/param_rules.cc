#include "model/optimizer/param_rules.h"

#include <array>
#include <cmath>

#include "model/settings.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

void RequireValid(const ProjectionConf& conf) {
  static constexpr std::array<TypeName, 3> kTypes = {{{"clip"}, {"non_negative"}, {"max_norm"}}};
  const std::string_view type = FindType(kTypes, conf.type(), "projection").name;
  if (type == "clip") {
    Require(conf.has_min() || conf.has_max(), "a clip projection needs min, max or both");
    Require(!conf.has_min() || !conf.has_max() || conf.min() <= conf.max(),
            "the projection's min {} is above its max {}", conf.min(), conf.max());
  } else if (type == "max_norm") {
    RequireOnly(conf, {"type", "max"}, "a max_norm projection");
    Require(conf.max() > 0, "a max_norm projection needs max above 0");
  } else {
    RequireOnly(conf, {"type"}, "a non_negative projection");
  }
}

}  // namespace

void RequireValid(const RegularizerConf& conf) {
  static constexpr std::array<TypeName, 3> kTypes = {{{"l2"}, {"l1"}, {"spectral"}}};
  FindType(kTypes, conf.type(), "regularizer");
  Require(conf.has_coefficient() && conf.coefficient() >= 0,
          "a regularizer needs a coefficient of 0 or more");
}

void RequireValid(const ConstraintConf& conf) {
  static constexpr std::array<TypeName, 1> kTypes = {{{"l2"}}};
  FindType(kTypes, conf.type(), "constraint");
  Require(conf.threshold() > 0, "a constraint needs a threshold above 0");
}

void RequireValid(const ParamSpec& spec) {
  RequireFinite(spec);
  Require(spec.lr_mult() >= 0 && spec.decay_mult() >= 0,
          "lr_mult and decay_mult must not be negative, got {} and {}", spec.lr_mult(),
          spec.decay_mult());
  if (spec.has_regularizer()) RequireValid(spec.regularizer());
  if (spec.has_constraint()) RequireValid(spec.constraint());
  if (spec.has_projection()) RequireValid(spec.projection());
}

bool IsSpectral(const RegularizerConf& conf) { return ToLower(conf.type()) == "spectral"; }

Tensor WithPenalty(const RegularizerConf& conf, double multiplier, const Tensor& value,
                   const Tensor& gradient, PowerIteration* iteration, const Tensor& halted) {
  const double c = conf.coefficient() * multiplier;
  if (!IsSpectral(conf)) {
    return Map(MapOp::kAxpby, gradient, ToLower(conf.type()) == "l1" ? Sign(value) : value, 1, c);
  }
  // With v the first right singular vector, σ² = ‖W·v‖², whose gradient is 2·(W·v)·vᵀ.
  const auto [v, image] = iteration->Advance(AsLinearMap(value), value, halted);
  return Map(MapOp::kAxpby, gradient, Reshape(Mult(Transpose(image), v), value.shape()), 1, 2 * c);
}

void LimitNorm(std::span<ParamGradient> params, double limit, double slack) {
  Tensor squares;  // In float64, where those of large float32 gradients still fit.
  for (const ParamGradient& param : params) {
    const Tensor own = Reduce(ReduceOp::kSumSquares, param.gradient.AsType(kFloat64));
    squares = squares.empty() ? own : squares + own;
  }
  if (squares.empty()) return;
  const Tensor wide = Minimum(limit / (Sqrt(squares) + slack), 1);
  const Tensor narrow = wide.AsType(kFloat32);
  for (ParamGradient& param : params)
    param.gradient = param.gradient * (param.gradient.data_type() == kFloat64 ? wide : narrow);
}

Tensor Project(const ProjectionConf& conf, const Tensor& value, size_t output_axis) {
  const std::string type = ToLower(conf.type());
  if (type == "non_negative") return Clip(value, 0, HUGE_VAL);
  if (type == "clip") {
    return Clip(value, conf.has_min() ? conf.min() : -HUGE_VAL,
                conf.has_max() ? conf.max() : HUGE_VAL);
  }
  std::vector<size_t> others;
  Shape per_output = value.shape();
  for (size_t axis = 0; axis < value.nDim(); ++axis) {
    if (axis == output_axis) continue;
    others.push_back(axis);
    per_output[axis] = 1;
  }
  const Tensor norms = Sqrt(Reduce(ReduceOp::kSumSquares, value, others));
  return value / Reshape(Maximum(norms / conf.max(), 1), per_output);
}

}  // namespace singa
