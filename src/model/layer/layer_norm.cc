#include "singa-like/model/layer/layer_norm.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

Shape NormalizedAxis(const Shape& sample, double epsilon) {
  Require(epsilon > 0, "epsilon must be above 0, got {}", epsilon);
  Require(!sample.empty() && sample.back() != kVaries,
          "needs samples whose last axis has a fixed size, got {}", sample);
  return {sample.back()};
}

template <class Norm>
LayerTraits TraitsOfNorm(const Norm* layer) {
  LayerTraits traits = UsualTraits(layer);
  traits.by_token = layer->in_sample_shape().size() > 1;
  return traits;
}

}  // namespace

void LayerNorm::Build(const Shape& in) {
  const Shape axis = NormalizedAxis(in, conf().layernorm_conf().epsilon());
  AddParam({"weight"}, axis, ConstantFiller(1));
  if (conf().layernorm_conf().bias_term()) AddParam({"bias"}, axis, ConstantFiller(0));
}

std::optional<Shape> LayerNorm::OutputShape(const std::vector<Shape>& in) const {
  return OnlyShape(in);
}

Tensor LayerNorm::Compute(const Tensor& x) {
  return LayerNormalize(x, param(0).shape(), param(0), param(1), conf().layernorm_conf().epsilon());
}

LayerTraits LayerNorm::traits() const { return TraitsOfNorm(this); }

void RMSNorm::Build(const Shape& in) {
  AddParam({"weight"}, NormalizedAxis(in, conf().rmsnorm_conf().epsilon()), ConstantFiller(1));
}

std::optional<Shape> RMSNorm::OutputShape(const std::vector<Shape>& in) const {
  return OnlyShape(in);
}

Tensor RMSNorm::Compute(const Tensor& x) {
  return RmsNormalize(x, param(0).shape(), param(0), conf().rmsnorm_conf().epsilon());
}

LayerTraits RMSNorm::traits() const { return TraitsOfNorm(this); }

}  // namespace singa
