#pragma once

#include <optional>
#include <string>
#include <vector>

#include "singa-like/model/layer/projection.h"
#include "singa-like/model/module.h"

namespace singa {

/// A stack of transformer blocks over a sequence [tokens, width], by default GPT-2's:
///
///     x = x + attention(attention_norm(x))
///     x = x + down(gelu(up(feed_forward_norm(x))))
///
/// and a last `norm`. It takes Attention's inputs, and a second sequence adds cross attention to
/// each block. Block 0 has parameters such as "0.attention.query.weight" and "0.up.bias".
class Transformer : public Module {
 public:
  Transformer() : Module("transformer") {}
  LayerTraits traits() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const std::vector<Shape>& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  std::vector<Tensor> Compute(const std::vector<Tensor>& inputs) override;

 private:
  struct Block {
    ChildLayer attention_norm, attention;
    ChildLayer cross_attention_norm, cross_attention;
    ChildLayer feed_forward_norm;
    internal::Projection gate, up, down;
  };

  /// The blocks and the last norm, on inputs as Compute takes them.
  Tensor RunBlocks(const std::vector<Tensor>& inputs) const;

  std::vector<Block> blocks_;
  ChildLayer activation_;
  std::optional<ChildLayer> dropout_, final_norm_;
  bool crosses_ = false;
};

}  // namespace singa
