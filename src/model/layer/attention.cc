#include "singa-like/model/layer/attention.h"

#include <tuple>

#include "core/varying_axes.h"
#include "model/key_value_cache.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/sequences.h"
#include "model/settings.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_index.h"

namespace singa {

void Attention::Build(const std::vector<Shape>& in) {
  const Sequences<Shape> given = SortSequences(in);
  const AttentionConf& own = conf().attention_conf();
  const size_t width = given.x[1];
  const size_t heads = own.num_heads();
  const size_t key_heads = own.has_num_kv_heads() ? own.num_kv_heads() : heads;
  Require(heads > 0, "needs num_heads above 0");
  Require(key_heads > 0 && heads % key_heads == 0, "num_kv_heads {} must divide num_heads {}",
          key_heads, heads);
  Require(own.has_head_size() || width % heads == 0,
          "{} heads do not divide the width {}; change num_heads, or set head_size", heads, width);
  head_size_ = own.has_head_size() ? own.head_size() : width / heads;
  Require(head_size_ > 0, "head_size must be above 0");
  Require(!own.rotary() || head_size_ % 2 == 0, "rotary needs an even head size, got {}",
          head_size_);
  Require(own.rotary() || !own.has_rotary_base(), "rotary_base needs rotary: true");
  Require(own.rotary_base() > 0, "rotary_base must be above 0, got {}", own.rotary_base());
  RequireFraction("dropout", own.dropout());
  Require(!given.memory || (!own.causal() && !own.rotary()),
          "causal and rotary are for self-attention, but it has two sequences");

  FillerConf filler = own.weight_filler();
  if (!own.has_weight_filler()) filler.set_type("xavier");
  const auto add = [&](const std::string& name, const LayerConf& part, const Shape& shape) {
    return Child(name, part, {shape});
  };
  const auto project = [&](const char* name, const Shape& from, size_t to,
                           const FillerConf& start) {
    return internal::Projection(add, name, TokenDense(to, own.bias_term(), start), from,
                                own.has_lora() ? &own.lora() : nullptr);
  };
  const Shape source = given.memory.value_or(given.x);
  keys_ = WithVarying(source, 1)[0];
  query_ = project("query", given.x, heads * head_size_, filler);
  key_ = project("key", source, key_heads * head_size_, filler);
  value_ = project("value", source, key_heads * head_size_, filler);
  output_ = project("output", {given.x[0], heads * head_size_}, width,
                    own.has_output_filler() ? own.output_filler() : filler);
}

std::optional<Shape> Attention::OutputShape(const std::vector<Shape>& in) const {
  return SortSequences(in).x;
}

std::vector<Tensor> Attention::Compute(const std::vector<Tensor>& inputs) {
  const Sequences<Tensor> given = SortSequences(inputs);
  const AttentionConf& own = conf().attention_conf();
  Require(!given.memory || (!own.causal() && !own.rotary()),
          "causal and rotary are for self-attention, but it has two sequences");
  const auto by_head = [&](const Tensor& x) {
    return Reshape(x, {x.shape(0), x.shape(1), x.shape(2) / head_size_, head_size_});
  };
  const Tensor source = given.memory.value_or(given.x);
  Tensor q = by_head(query_(given.x));
  Tensor k = by_head(key_(source));
  Tensor v = by_head(value_(source));

  if (given.mask && own.rotary()) RequireUnbrokenTexts(ValidMask(*given.mask, q));
  if (given.mask && given.memory_mask)
    RequirePairedTexts(ValidMask(*given.mask, q), ValidMask(*given.memory_mask, k));

  KeyValueCache* cache = KeyValueCache::Active();
  if (own.rotary()) {
    const Rotation rotation = cache != nullptr ? cache->RotationOf(q, own.rotary_base())
                                               : RotationFor(q, 0, own.rotary_base());
    q = Rotated(q, rotation);
    k = Rotated(k, rotation);
  }
  if (cache != nullptr) std::tie(k, v) = cache->Extend(k, v);
  // A single new token sees all keys, so the heads that share them can go as one head's queries.
  if (cache != nullptr && q.shape(1) == 1) {
    const Tensor grouped =
        Reshape(q, {q.shape(0), k.shape(2), q.shape(2) / k.shape(2), head_size_});
    const Tensor y = SwapAxes(Attend(SwapAxes(grouped, 1, 2), k, v), 1, 2);
    return {output_(Reshape(y, {q.shape(0), 1, q.shape(2) * head_size_}))};
  }

  AttentionOptions options = {
      .causal = own.causal(),
      .query_mask = given.mask.value_or(Tensor()),
      .key_mask = (given.memory ? given.memory_mask : given.mask).value_or(Tensor())};
  if (training() && own.dropout() > 0) {
    options.dropout = own.dropout();
    options.key = NextRandomKey();
  }
  return {output_(FlattenAxes(Attend(q, k, v, options), 2))};
}

LayerTraits Attention::traits() const {
  LayerTraits traits = TraitsWithMask(this);
  traits.by_token = conf().attention_conf().causal();
  return traits;
}

// Both products count in full, even where a causal mask hides half of them.
double Attention::flops() const {
  const size_t queries = WithVarying(in_sample_shape(), 1).at(0);
  const size_t width = conf().attention_conf().num_heads() * head_size_;
  return Module::flops() + (4.0 * static_cast<double>(queries * keys_ * width));
}

}  // namespace singa
