// GPT-2 and Llama.
#include <algorithm>

#include "hub/blueprint.h"

namespace singa::hub {
namespace {

struct Decoder {
  uint32_t vocabulary, width, positions;
  bool learns_positions, tied;
  double dropout;
  /// Of a TransformerConf.
  std::string blocks;
};

void AddDecoder(const JsonValue& config, const Decoder& d, Blueprint& plan) {
  constexpr uint32_t kLongestSample = 1024;  // Each of its tokens has a score for each id.
  const bool writes = plan.head == "LMHeadModel" || plan.head == "ForCausalLM";
  plan.net.add_input()->add_shape(kVaries);
  TextLayout& text = *plan.info.mutable_text();
  text.set_whole_texts(!writes);
  text.set_context(writes ? std::min(d.positions, kLongestSample) : d.positions);
  text.set_generation_context(d.positions);
  plan.info.set_embedding_layer("blocks");
  plan.Add("tokens", "embedding",
           "embedding_conf {{ vocabulary: {} num_output: {} positions: {} padding: {} }}",
           d.vocabulary, d.width, d.learns_positions ? d.positions : 0, !writes);
  plan.AddDropout("tokens_dropout", d.dropout);
  const std::string last = plan.net.layer().rbegin()->name();
  plan.Add("blocks", "transformer",
           "input: ['{}'{}] transformer_conf {{ causal: true pack: {} {} }}", last,
           writes ? "" : ", 'tokens:1'", !writes, d.blocks);
  plan.unused.emplace_back("lm_head.weight");
  if (writes) {
    if (d.tied) plan.tied_copy = "lm_head.weight";
    plan.AddHead("head", "lm_head", d.vocabulary,
                 d.tied ? "axis: -1 tie: 'tokens'" : "axis: -1 bias_term: false");
    plan.loss = "softmax_cross_entropy";
  } else if (plan.head != "Model") {
    plan.AddParsed("pooled", "token_pooling",
                   "input: ['blocks', 'tokens:1'] token_pooling_conf { pool: 'last' }");
    plan.AddClassifier(config, "score", "bias_term: false");
  }
}

double RotaryBaseOf(const JsonValue& config) {
  double base = config.Get("rope_theta", 10000.0);
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    if (!config.Has(key)) continue;
    const JsonValue rope = config[key];
    rope.Expect("rope_type", R"("default")");
    rope.Expect("type", R"("default")");
    for (const char* factor : {"factor", "partial_rotary_factor"}) rope.Expect(factor, "1");
    base = rope.Get("rope_theta", base);
  }
  return base;
}

}  // namespace

void BuildGpt2(const JsonValue& config, Blueprint& plan) {
  config.Expect("scale_attn_weights", "true");
  config.Expect("scale_attn_by_inverse_layer_idx", "false");
  config.Expect("add_cross_attention", "false");
  const auto width = config.Get("n_embd", 768U);
  plan.tensors = {{"tokens.weight", "wte.weight"},
                  {"tokens.positions", "wpe.weight"},
                  {"blocks.#.attention_norm", "h.#.ln_1"},
                  {"blocks.#.attention.query", "h.#.attn.c_attn", true, 0, 3},
                  {"blocks.#.attention.key", "h.#.attn.c_attn", true, 1, 3},
                  {"blocks.#.attention.value", "h.#.attn.c_attn", true, 2, 3},
                  {"blocks.#.attention.output", "h.#.attn.c_proj", true},
                  {"blocks.#.feed_forward_norm", "h.#.ln_2"},
                  {"blocks.#.up", "h.#.mlp.c_fc", true},
                  {"blocks.#.down", "h.#.mlp.c_proj", true},
                  {"blocks.norm", "ln_f"}};
  plan.unused = {"h.*.attn.bias", "h.*.attn.masked_bias"};
  AddDecoder(
      config,
      {config.Get("vocab_size", 50257U), width, config.Get("n_positions", 1024U), true,
       config.Get("tie_word_embeddings", true), config.Get("embd_pdrop", 0.1),
       fmt::format(
           "num_layers: {} num_heads: {} hidden: {} activation: '{}' epsilon: {} dropout: {} "
           "attention_dropout: {}",
           config.Get("n_layer", 12U), config.Get("n_head", 12U), config.Get("n_inner", 4 * width),
           ActivationOf(config, "activation_function", "gelu_new"),
           config.Get("layer_norm_epsilon", 1e-5), config.Get("resid_pdrop", 0.1),
           config.Get("attn_pdrop", 0.1))},
      plan);
}

void BuildLlama(const JsonValue& config, Blueprint& plan) {
  config.Expect("sliding_window");
  config.Expect("rope_interleaved", "false");
  config.Expect("partial_rotary_factor", "1");
  const bool bias = config.Get("attention_bias", false);
  Require(bias == config.Get("mlp_bias", false),
          "attention_bias and mlp_bias differ, which is not supported");
  const auto heads = config.Get("num_attention_heads", 32U);
  plan.tensors = {{"tokens", "embed_tokens"},
                  {"blocks.#.attention_norm", "layers.#.input_layernorm"},
                  {"blocks.#.attention.query", "layers.#.self_attn.q_proj"},
                  {"blocks.#.attention.key", "layers.#.self_attn.k_proj"},
                  {"blocks.#.attention.value", "layers.#.self_attn.v_proj"},
                  {"blocks.#.attention.output", "layers.#.self_attn.o_proj"},
                  {"blocks.#.feed_forward_norm", "layers.#.post_attention_layernorm"},
                  {"blocks.#.gate", "layers.#.mlp.gate_proj"},
                  {"blocks.#.up", "layers.#.mlp.up_proj"},
                  {"blocks.#.down", "layers.#.mlp.down_proj"},
                  {"blocks.norm", "norm"}};
  plan.unused = {"*rotary_emb.inv_freq"};
  AddDecoder(
      config,
      {config.Get("vocab_size", 32000U), config.Get("hidden_size", 4096U),
       config.Get("max_position_embeddings", 2048U), false,
       config.Get("tie_word_embeddings", false), 0,
       fmt::format(
           "num_layers: {} num_heads: {} num_kv_heads: {} hidden: {} activation: '{}' gated: true "
           "norm: 'rmsnorm' epsilon: {} rotary: true rotary_base: {} attention_dropout: {} "
           "bias_term: {} {}",
           config.Get("num_hidden_layers", 32U), heads, config.Get("num_key_value_heads", heads),
           config.Get("intermediate_size", 11008U), ActivationOf(config, "hidden_act", "silu"),
           config.Get("rms_norm_eps", 1e-6), RotaryBaseOf(config),
           config.Get("attention_dropout", 0.0), bias,
           config.Has("head_dim") ? fmt::format("head_size: {}", config.Get("head_dim", 0U)) : "")},
      plan);
}

}  // namespace singa::hub
