#pragma once

#include <optional>
#include <vector>

#include "singa-like/model/module.h"

namespace singa {

/// y = γ·(x − μ)/√(σ² + ε) + β, with the mean and the variance along the last axis.
class LayerNorm : public Module {
 public:
  LayerNorm() : Module("layernorm") {}
  LayerTraits traits() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const Shape& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

/// y = γ·x/√(mean(x²) + ε), along the last axis.
class RMSNorm : public Module {
 public:
  RMSNorm() : Module("rmsnorm") {}
  LayerTraits traits() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const Shape& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

}  // namespace singa
