#include "singa-like/model/layer/transformer.h"

#include <array>
#include <cmath>

#include "core/tensor/dispatch.h"
#include "core/tensor/token_ops.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/lora.h"
#include "model/layer/sequences.h"
#include "model/settings.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

constexpr uint32_t kMaxBlocks = 1000;

/// The residual stream sums two branches for each block, and is to keep its size at the start.
FillerConf BranchEndFiller(const TransformerConf& own) {
  return GaussianFiller(own.weight_std() / std::sqrt(2.0 * own.num_layers()));
}

LayerConf BlockAttention(const TransformerConf& own, size_t block, bool cross) {
  LayerConf conf;
  conf.set_type("attention");
  AttentionConf& attention = *conf.mutable_attention_conf();
  attention.set_num_heads(own.num_heads());
  if (own.has_num_kv_heads()) attention.set_num_kv_heads(own.num_kv_heads());
  if (own.has_head_size()) attention.set_head_size(own.head_size());
  attention.set_causal(own.causal() && !cross);
  attention.set_rotary(own.rotary() && !cross);
  if (own.has_rotary_base() && !cross) attention.set_rotary_base(own.rotary_base());
  attention.set_dropout(own.has_attention_dropout() ? own.attention_dropout() : own.dropout());
  attention.set_bias_term(own.bias_term());
  *attention.mutable_weight_filler() = GaussianFiller(own.weight_std());
  *attention.mutable_output_filler() = BranchEndFiller(own);
  LoraConf lora = own.lora();
  lora.clear_layers();
  for (const char* name : {"query", "key", "value", "output"}) {
    if (Adapts(own.lora(), fmt::format("{}.{}attention.{}", block, cross ? "cross_" : "", name)))
      lora.add_layers(name);
  }
  if (own.has_lora() && !lora.layers().empty()) *attention.mutable_lora() = lora;
  return conf;
}

LayerConf BlockNorm(const TransformerConf& own) {
  static constexpr auto kNorms = std::to_array<TypeName>({{"layernorm"}, {"rmsnorm"}});
  LayerConf conf;
  conf.set_type(std::string(FindType(kNorms, own.norm(), "norm").name));
  if (conf.type() == "layernorm") {
    conf.mutable_layernorm_conf()->set_bias_term(own.bias_term());
    if (own.has_epsilon()) conf.mutable_layernorm_conf()->set_epsilon(own.epsilon());
  } else if (own.has_epsilon()) {
    conf.mutable_rmsnorm_conf()->set_epsilon(own.epsilon());
  }
  return conf;
}

LayerConf BlockActivation(const TransformerConf& own) {
  static constexpr auto kActivations =
      std::to_array<TypeName>({{"gelu_tanh"}, {"gelu"}, {"relu"}, {"swish"}});
  const std::string name(FindType(kActivations, own.activation(), "activation").name);
  LayerConf conf;
  conf.set_type(name == "gelu_tanh" ? "gelu" : name);
  if (name == "gelu_tanh") conf.mutable_gelu_conf()->set_approximate("tanh");
  return conf;
}

}  // namespace

void Transformer::Build(const std::vector<Shape>& in) {
  const Sequences<Shape> given = SortSequences(in);
  const TransformerConf& own = conf().transformer_conf();
  Require(own.num_layers() > 0 && own.num_layers() <= kMaxBlocks,
          "needs transformer_conf.num_layers from 1 to {}, got {}", kMaxBlocks, own.num_layers());
  Require(!own.has_hidden() || own.hidden() > 0, "hidden must be above 0");
  RequireFraction("dropout", own.dropout());
  Require(own.weight_std() >= 0, "weight_std must not be negative, got {}", own.weight_std());
  const std::vector<Shape> outer = {given.x};
  const size_t width = given.x[1];
  const size_t hidden = own.has_hidden() ? own.hidden() : 4 * width;
  const std::vector<Shape> inner = {{given.x[0], hidden}};
  const LayerConf norm = BlockNorm(own);
  const LayerConf widen = TokenDense(hidden, own.bias_term(), GaussianFiller(own.weight_std()));

  crosses_ = given.memory.has_value();
  Require(!own.pack() || (given.mask && !crosses_), "pack needs one sequence, and its mask");
  blocks_.assign(own.num_layers(), {});
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const auto add = [&](const char* name, const LayerConf& part,
                         const std::vector<Shape>& shapes) {
      return Child(fmt::format("{}.{}", i, name), part, shapes);
    };
    const auto project = [&](const char* name, const LayerConf& dense, const Shape& from) {
      return internal::Projection([&](const std::string& full, const LayerConf& part,
                                      const Shape& shape) { return Child(full, part, {shape}); },
                                  fmt::format("{}.{}", i, name), dense, from,
                                  own.has_lora() ? &own.lora() : nullptr);
    };
    Block& block = blocks_[i];
    block.attention_norm = add("attention_norm", norm, outer);
    block.attention = add("attention", BlockAttention(own, i, false), given.Own());
    if (crosses_) {
      block.cross_attention_norm = add("cross_attention_norm", norm, outer);
      block.cross_attention = add("cross_attention", BlockAttention(own, i, true), in);
    }
    block.feed_forward_norm = add("feed_forward_norm", norm, outer);
    if (own.gated()) block.gate = project("gate", widen, given.x);
    block.up = project("up", widen, given.x);
    block.down =
        project("down", TokenDense(width, own.bias_term(), BranchEndFiller(own)), inner[0]);
  }
  activation_ = Child("activation", BlockActivation(own), inner);
  if (own.has_final_norm() ? own.final_norm() : !own.post_norm())
    final_norm_ = Child("norm", norm, outer);
  if (own.dropout() == 0) return;
  LayerConf dropout;
  dropout.set_type("dropout");
  dropout.mutable_dropout_conf()->set_dropout_ratio(own.dropout());
  dropout_ = Child("dropout", dropout, outer);
}

std::optional<Shape> Transformer::OutputShape(const std::vector<Shape>& in) const {
  return SortSequences(in).x;
}

std::vector<Tensor> Transformer::Compute(const std::vector<Tensor>& inputs) {
  const Sequences<Tensor> given = SortSequences(inputs);
  Require(given.memory.has_value() == crosses_, "it was built for {} sequence(s), got {}",
          crosses_ ? 2 : 1, given.memory ? 2 : 1);
  if (!conf().transformer_conf().pack() || !given.mask) return {RunBlocks(inputs)};

  // A step that a GPU records cannot count the tokens, so there the padding stays.
  const Tensor mask = ValidMask(*given.mask, given.x);
  const Packing packing = CanRead(mask) ? PackTexts(mask) : Packing();
  if (packing.places.empty()) return {Where(Unsqueeze(mask, 2), RunBlocks(inputs), 0)};
  const Tensor rows = FlattenAxes(given.x, 0, 1);
  const Tensor y = RunBlocks({Unsqueeze(IndexSelect(rows, 0, packing.places), 0), packing.mask});
  return {Reshape(IndexAdd(FullLike(rows, 0), 0, packing.places, Squeeze(y, 0)), given.x.shape())};
}

Tensor Transformer::RunBlocks(const std::vector<Tensor>& inputs) const {
  Sequences<Tensor> given = SortSequences(inputs);
  const TransformerConf& own = conf().transformer_conf();
  Tensor x = given.x;
  // Adds a branch to the residual stream. It finds its input in `given`.
  const auto add = [&](const ChildLayer& norm, const auto& branch) {
    given.x = own.post_norm() ? x : norm(x);
    x = x + (dropout_ ? (*dropout_)(branch()) : branch());
    if (own.post_norm()) x = norm(x);
  };
  for (const Block& block : blocks_) {
    add(block.attention_norm, [&] { return block.attention(given.Own())[0]; });
    if (crosses_)
      add(block.cross_attention_norm, [&] { return block.cross_attention(given.All())[0]; });
    add(block.feed_forward_norm, [&] {
      const Tensor up = block.up(given.x);
      return block.down(own.gated() ? activation_(block.gate(given.x)) * up : activation_(up));
    });
  }
  return final_norm_ ? (*final_norm_)(x) : x;
}

LayerTraits Transformer::traits() const {
  LayerTraits traits = TraitsWithMask(this);
  traits.by_token =
      conf().transformer_conf().causal() && !crosses_ && !conf().transformer_conf().pack();
  return traits;
}

}  // namespace singa
