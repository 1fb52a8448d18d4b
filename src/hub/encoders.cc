// BERT and DistilBERT, which differ in their names and in a few layers.
#include "hub/blueprint.h"

namespace singa::hub {
namespace {

struct Encoder {
  uint32_t vocabulary, width, positions, types, layers, heads, hidden;
  std::string activation;
  double epsilon, dropout, attention_dropout;
};

void AddEncoder(const Encoder& e, Blueprint& plan) {
  plan.net.add_input()->add_shape(kVaries);
  plan.info.mutable_text()->set_whole_texts(true);
  plan.info.mutable_text()->set_context(e.positions);
  plan.info.set_embedding_layer("blocks");
  plan.Add(
      "tokens", "embedding",
      "embedding_conf {{ vocabulary: {} num_output: {} positions: {} padding: true types: {} }}",
      e.vocabulary, e.width, e.positions, e.types);
  plan.Add("tokens_norm", "layernorm", "layernorm_conf {{ epsilon: {} }}", e.epsilon);
  plan.AddDropout("tokens_dropout", e.dropout);
  plan.Add("blocks", "transformer",
           "input: ['{}', 'tokens:1'] transformer_conf {{ num_layers: {} num_heads: {} hidden: {} "
           "activation: '{}' "
           "epsilon: {} post_norm: true dropout: {} attention_dropout: {} pack: true }}",
           e.dropout != 0 ? "tokens_dropout" : "tokens_norm", e.layers, e.heads, e.hidden,
           e.activation, e.epsilon, e.dropout, e.attention_dropout);
  plan.tensors = {{"tokens.weight", "embeddings.word_embeddings.weight"},
                  {"tokens.positions", "embeddings.position_embeddings.weight"},
                  {"tokens.types", "embeddings.token_type_embeddings.weight"},
                  {"tokens_norm", "embeddings.LayerNorm"}};
  plan.unused = {"embeddings.position_ids", "embeddings.token_type_ids"};
}

/// Where a family stores the three layers that score each id for a masked token.
struct MaskedHead {
  std::string transform, norm, decoder, bias;
};

/// The heads that give something for each token.
void AddTokenHead(const JsonValue& config, const Encoder& e, const MaskedHead& stored,
                  Blueprint& plan) {
  if (plan.head == "ForQuestionAnswering") return plan.AddHead("head", "qa_outputs", 2, "axis: -1");
  if (plan.head == "ForTokenClassification") {
    plan.AddDropout("head_dropout", e.dropout);
    return plan.AddClassifier(config, "classifier", "axis: -1");
  }
  plan.AddHead("transform", stored.transform, e.width, "axis: -1");
  const bool by_tanh = e.activation == "gelu_tanh";
  plan.AddParsed("transform_activation", by_tanh ? "gelu" : e.activation,
                 by_tanh ? "gelu_conf { approximate: 'tanh' }" : "");
  plan.Add("transform_norm", "layernorm", "layernorm_conf {{ epsilon: {} }}", e.epsilon);
  const bool tied = config.Get("tie_word_embeddings", true);
  if (tied) plan.tied_copy = stored.decoder + ".weight";
  plan.AddHead("head", stored.decoder, e.vocabulary,
               tied ? "axis: -1 tie: 'tokens' bias_term: true" : "axis: -1");
  plan.tensors.push_back({.ours = "transform_norm", .theirs = stored.norm, .of_head = true});
  if (tied) plan.tensors.push_back({.ours = "head.bias", .theirs = stored.bias, .of_head = true});
  plan.loss = "softmax_cross_entropy";
}

void AddFirstToken(Blueprint& plan) {
  plan.AddParsed("pooled", "token_pooling", "input: 'blocks' token_pooling_conf { pool: 'first' }");
}

}  // namespace

void BuildBert(const JsonValue& config, Blueprint& plan) {
  config.Expect("position_embedding_type", R"("absolute")");
  config.Expect("is_decoder", "false");
  config.Expect("add_cross_attention", "false");
  const Encoder e = {config.Get("vocab_size", 30522U),
                     config.Get("hidden_size", 768U),
                     config.Get("max_position_embeddings", 512U),
                     config.Get("type_vocab_size", 2U),
                     config.Get("num_hidden_layers", 12U),
                     config.Get("num_attention_heads", 12U),
                     config.Get("intermediate_size", 3072U),
                     ActivationOf(config, "hidden_act", "gelu"),
                     config.Get("layer_norm_eps", 1e-12),
                     config.Get("hidden_dropout_prob", 0.1),
                     config.Get("attention_probs_dropout_prob", 0.1)};
  AddEncoder(e, plan);
  plan.tensors.insert(plan.tensors.end(),
                      {{"blocks.#.attention.query", "encoder.layer.#.attention.self.query"},
                       {"blocks.#.attention.key", "encoder.layer.#.attention.self.key"},
                       {"blocks.#.attention.value", "encoder.layer.#.attention.self.value"},
                       {"blocks.#.attention.output", "encoder.layer.#.attention.output.dense"},
                       {"blocks.#.attention_norm", "encoder.layer.#.attention.output.LayerNorm"},
                       {"blocks.#.up", "encoder.layer.#.intermediate.dense"},
                       {"blocks.#.down", "encoder.layer.#.output.dense"},
                       {"blocks.#.feed_forward_norm", "encoder.layer.#.output.LayerNorm"},
                       {"pooler", "pooler.dense"}});
  plan.unused.insert(plan.unused.end(),
                     {"pooler.dense.*", "cls.predictions.*", "cls.seq_relationship.*"});
  if (plan.head == "Model") return;
  if (plan.head != "ForSequenceClassification") {
    return AddTokenHead(config, e,
                        {"cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm",
                         "cls.predictions.decoder", "cls.predictions.bias"},
                        plan);
  }
  AddFirstToken(plan);
  plan.Add("pooler", "dense", "dense_conf {{ num_output: {} }}", e.width);
  plan.AddParsed("pooler_activation", "tanh");
  plan.AddDropout("head_dropout", config.Get("classifier_dropout", e.dropout));
  plan.AddClassifier(config, "classifier");
}

void BuildDistilBert(const JsonValue& config, Blueprint& plan) {
  const Encoder e = {config.Get("vocab_size", 30522U),
                     config.Get("dim", 768U),
                     config.Get("max_position_embeddings", 512U),
                     0,
                     config.Get("n_layers", 6U),
                     config.Get("n_heads", 12U),
                     config.Get("hidden_dim", 3072U),
                     ActivationOf(config, "activation", "gelu"),
                     1e-12,
                     config.Get("dropout", 0.1),
                     config.Get("attention_dropout", 0.1)};
  AddEncoder(e, plan);
  plan.tensors.insert(plan.tensors.end(),
                      {{"blocks.#.attention.query", "transformer.layer.#.attention.q_lin"},
                       {"blocks.#.attention.key", "transformer.layer.#.attention.k_lin"},
                       {"blocks.#.attention.value", "transformer.layer.#.attention.v_lin"},
                       {"blocks.#.attention.output", "transformer.layer.#.attention.out_lin"},
                       {"blocks.#.attention_norm", "transformer.layer.#.sa_layer_norm"},
                       {"blocks.#.up", "transformer.layer.#.ffn.lin1"},
                       {"blocks.#.down", "transformer.layer.#.ffn.lin2"},
                       {"blocks.#.feed_forward_norm", "transformer.layer.#.output_layer_norm"}});
  plan.unused.insert(plan.unused.end(),
                     {"vocab_transform.*", "vocab_layer_norm.*", "vocab_projector.*"});
  if (plan.head == "Model") return;
  if (plan.head != "ForSequenceClassification") {
    return AddTokenHead(
        config, e,
        {"vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector.bias"}, plan);
  }
  AddFirstToken(plan);
  plan.AddHead("pooler", "pre_classifier", e.width);
  plan.AddParsed("pooler_activation", "relu");
  plan.AddDropout("head_dropout", config.Get("seq_classif_dropout", 0.2));
  plan.AddClassifier(config, "classifier");
}

}  // namespace singa::hub
