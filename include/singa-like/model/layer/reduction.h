#pragma once

#include "singa-like/model/module.h"

namespace singa {

/// The mean, sum, maximum, minimum, product or log Σ exp over some axes of each sample.
class Reduction : public Module {
 public:
  Reduction() : Module("reduce") {}

  LayerTraits traits() const override;

 protected:
  using Module::Compute;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

}  // namespace singa
