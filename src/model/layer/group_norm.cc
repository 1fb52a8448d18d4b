#include "singa-like/model/layer/group_norm.h"

#include "core/varying_axes.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

void RequireGroups(const Shape& sample, size_t groups, double epsilon) {
  Require(epsilon > 0, "epsilon must be above 0, got {}", epsilon);
  Require(groups > 0 && ChannelsOf(sample) % groups == 0, "{} groups do not divide {} channels",
          groups, ChannelsOf(sample));
  Require(Product(WithVarying(sample, 2)) > groups,
          "each group of samples {} has one value, so the result would not depend on it", sample);
}

}  // namespace

void GroupNorm::Build(const Shape& in) {
  const GroupNormConf& c = conf().groupnorm_conf();
  Require(c.num_groups() > 0, "needs groupnorm_conf.num_groups above 0");
  RequireGroups(in, c.num_groups(), c.epsilon());
  if (!c.affine()) return;
  AddParam({"weight"}, {in[0]}, ConstantFiller(1));
  AddParam({"bias"}, {in[0]}, ConstantFiller(0));
}

std::optional<Shape> GroupNorm::OutputShape(const std::vector<Shape>& in) const {
  return OnlyShape(in);
}

Tensor GroupNorm::Compute(const Tensor& x) {
  const GroupNormConf& c = conf().groupnorm_conf();
  return GroupNormalize(x, c.num_groups(), param(0), param(1), c.epsilon());
}

LayerTraits GroupNorm::traits() const { return UsualTraits(this); }

void InstanceNorm::Build(const Shape& in) {
  RequireGroups(in, ChannelsOf(in), conf().instancenorm_conf().epsilon());
  if (!conf().instancenorm_conf().affine()) return;
  AddParam({"weight"}, {in[0]}, ConstantFiller(1));
  AddParam({"bias"}, {in[0]}, ConstantFiller(0));
}

std::optional<Shape> InstanceNorm::OutputShape(const std::vector<Shape>& in) const {
  return OnlyShape(in);
}

Tensor InstanceNorm::Compute(const Tensor& x) {
  return GroupNormalize(x, x.shape(1), param(0), param(1), conf().instancenorm_conf().epsilon());
}

LayerTraits InstanceNorm::traits() const { return UsualTraits(this); }

}  // namespace singa
