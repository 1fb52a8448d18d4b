#pragma once

#include "singa-like/model/module.h"

namespace singa {

/// Resizes the axes after the channels, as PyTorch's interpolate does. With a second input it gives
/// them that input's sizes.
class Upsample : public Module {
 public:
  Upsample() : Module("upsample") {}

  LayerTraits traits() const override;

 protected:
  using Module::Compute;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  std::vector<Tensor> Compute(const std::vector<Tensor>& inputs) override;
};

}  // namespace singa
