#pragma once

#include <optional>
#include <vector>

#include "singa-like/model/module.h"

namespace singa {

/// One vector [width] for a sequence [tokens, width]: the mean, the maximum, or the first or last
/// token. A second input is a mask, whose zeros mark padding. A row of padding alone gives zeros.
class TokenPooling : public Module {
 public:
  TokenPooling() : Module("token_pooling") {}
  LayerTraits traits() const override;

 protected:
  using Module::Compute;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  std::vector<Tensor> Compute(const std::vector<Tensor>& inputs) override;
};

}  // namespace singa
