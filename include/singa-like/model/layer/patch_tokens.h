#pragma once

#include <optional>
#include <vector>

#include "singa-like/model/module.h"

namespace singa {

/// The sequence of a vision transformer: an image [C, H, W] of embedded patches gives [1 + H·W, C].
/// A learnt class token comes first, and a learnt vector is added for each position.
class PatchTokens : public Module {
 public:
  PatchTokens() : Module("patch_tokens") {}
  LayerTraits traits() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const Shape& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

}  // namespace singa
