#pragma once

#include <optional>
#include <vector>

#include "singa-like/model/module.h"

namespace singa {

/// Multi-layer perceptrons that share their hidden layers: [features] give [num_output]. Each
/// member has its own scales for the features and its own output layer. Training gives each sample
/// to one member, at random, and prediction takes the mean of all members' outputs.
class Ensemble : public Module {
 public:
  Ensemble() : Module("ensemble") {}
  LayerTraits traits() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const Shape& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;

 private:
  Tensor Hidden(Tensor x) const;

  std::vector<ChildLayer> hidden_;
  ChildLayer dropout_;
};

}  // namespace singa
