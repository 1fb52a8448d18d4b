#pragma once

#include "singa-like/model/module.h"

namespace singa {

/// Gives each sample another shape. Its values keep their order.
class Reshaping : public Module {
 public:
  Reshaping() : Module("reshape") {}

  LayerTraits traits() const override;

 protected:
  using Module::Compute;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

/// Swaps two axes of each sample, or reorders all of them.
class Transposition : public Module {
 public:
  Transposition() : Module("transpose") {}

  LayerTraits traits() const override;

 protected:
  using Module::Compute;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

/// Adds a constant, or copies of its own values, at the ends of a sample's axes.
class Padding : public Module {
 public:
  Padding() : Module("pad") {}

  LayerTraits traits() const override;

 protected:
  using Module::Compute;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

}  // namespace singa
