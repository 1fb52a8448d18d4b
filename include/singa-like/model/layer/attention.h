#pragma once

#include <optional>
#include <vector>

#include "singa-like/model/layer/projection.h"
#include "singa-like/model/module.h"

namespace singa {

/// Multi-head attention over a sequence [tokens, width], whose shape it keeps. A second sequence
/// makes it cross attention. Each sequence may be followed by its mask [tokens]: 0 for padding and
/// 1 for a token, or 1, 2, 3 and so on for packed texts. Its children are the dense layers query,
/// key, value and output.
class Attention : public Module {
 public:
  Attention() : Module("attention") {}
  LayerTraits traits() const override;
  double flops() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const std::vector<Shape>& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  std::vector<Tensor> Compute(const std::vector<Tensor>& inputs) override;

 private:
  internal::Projection query_, key_, value_, output_;
  size_t head_size_ = 0;
  size_t keys_ = 0;  // Of a sample, for flops.
};

}  // namespace singa
