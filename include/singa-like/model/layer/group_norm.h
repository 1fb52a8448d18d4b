#pragma once

#include "singa-like/model/module.h"

namespace singa {

/// y = γ·(x − μ)/√(σ² + ε) + β for [N, C, ...], with the mean and the variance of each group of a
/// sample's channels. γ and β are [C].
class GroupNorm : public Module {
 public:
  GroupNorm() : Module("groupnorm") {}

  LayerTraits traits() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const Shape& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

/// Group normalisation with a group for each channel. By default it has no γ and β.
class InstanceNorm : public Module {
 public:
  InstanceNorm() : Module("instancenorm") {}

  LayerTraits traits() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const Shape& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

}  // namespace singa
