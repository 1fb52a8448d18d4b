#pragma once

#include <optional>
#include <vector>

#include "singa-like/model/module.h"

namespace singa {

/// The element-wise product of its inputs. They have equally many axes, and one of size 1 is
/// broadcast.
class Multiply : public Module {
 public:
  Multiply() : Module("multiply") {}
  LayerTraits traits() const override;

 protected:
  using Module::Compute;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  std::vector<Tensor> Compute(const std::vector<Tensor>& inputs) override;
};

}  // namespace singa
