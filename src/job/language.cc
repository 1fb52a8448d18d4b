#include "job/language.h"

#include "core/varying_axes.h"
#include "data/text/characters.h"
#include "hub/pretrained_model.h"
#include "io/model_layout.h"
#include "io/text.h"
#include "job/net.h"
#include "model/layer/layer_types.h"
#include "model/loss/loss_types.h"
#include "model/settings.h"

namespace singa {
namespace {

/// A net that sees the next token learns to copy it, and its loss looks excellent.
void RequireNoPeeking(const LayerConf& layer, uint32_t context) {
  const std::string type = PlainLayerType(layer.type());
  const bool peeks = (type == "transformer" && !layer.transformer_conf().causal()) ||
                     (type == "attention" && !layer.attention_conf().causal());
  Require(!peeks, "each token would see the one that it is to predict; set {}_conf.causal to true",
          type);
  Require(ToLower(layer.rnn_conf().direction()) != "bidirectional",
          "each token would see the one that it is to predict; make it unidirectional");
  const int axis = layer.softmax_conf().axis();
  Require((type != "softmax" || axis == -1 || axis > 1) && type != "lrn",
          "it works across the tokens, so each would see the one that it is to predict; remove it");
  const uint32_t positions = layer.embedding_conf().positions();
  Require(positions == 0 || positions >= context,
          "it has {} positions, but data.text.context is {}; raise embedding_conf.positions",
          positions, context);
}

}  // namespace

void CheckTextSettings(const Job& job) {
  const JobConf& conf = job.conf();
  const TextConf& text = conf.data().text();
  job.Require("data.text", NamesTokenizerFile(text) || ToLower(text.tokenizer()) == "characters",
              R"(the tokenizer is "characters" or the path of a tokenizer.json, not {})",
              InQuotes(text.tokenizer()));
  job.At("data.text", [&] { RequireEndToken(text.end_token()); });
  job.Require("data.text", text.context() > 0,
              "data.text needs a context: the number of tokens that the net sees at once");
  const Shape given = GivenInputShape(job);
  job.Require(conf.input().empty() ? "input_shape" : "input",
              given.empty() || (conf.input_size() < 2 && Matches({text.context()}, given)),
              "a sample is a window of data.text.context = {} tokens, but the input is {}; leave "
              "the input out",
              text.context(), given);
  job.Require("loss",
              job.At("loss", [&] { return FindLoss(conf.loss().type()).name; }) ==
                      "softmax_cross_entropy" &&
                  !conf.loss().balanced(),
              "text is learnt with the loss softmax_cross_entropy, and without `balanced`");
  job.At("data", [&] {
    RequireOnly(conf.data(),
                {"train", "validation", "test", "validation_fraction", "shuffle", "text"}, "text");
  });
  for (int i = 0; i < conf.layer_size(); ++i)
    job.At(fmt::format("layer[{}]", i), [&] { RequireNoPeeking(conf.layer(i), text.context()); });
}

std::optional<TextLayout> GivenVocabulary(const Job& job) {
  const TextConf& own = job.conf().data().text();
  const std::string& start = job.conf().init_from();
  const auto info =
      start.empty() ? std::nullopt : job.At("init_from", [&] { return ReadModelInfo(start); });
  if (!info || !info->has_text()) {
    if (!NamesTokenizerFile(own)) return std::nullopt;
    TextLayout layout = job.At("data.text", [&] { return LoadTokenizer(own.tokenizer()); });
    if (own.has_end_token()) layout.set_end_token(own.end_token());
    return layout;
  }
  const auto same_file = [&] {
    return LoadTokenizer(own.tokenizer()).tokenizer_json() == info->text().tokenizer_json();
  };
  job.Require("data.text",
              NamesTokenizerFile(own) ? job.At("data.text", same_file)
                                      : !own.has_tokenizer() || !info->text().has_tokenizer_json(),
              "the tokenizer is that of init_from, which is another; leave yours out");
  job.Require("data.text", !own.has_end_token() || own.end_token() == info->text().end_token(),
              "the vocabulary is that of init_from, whose end_token is {}; leave yours out",
              InQuotes(info->text().end_token()));
  return info->text();
}

LayerConf LayerForVocabulary(const JobConf& job, int index, size_t vocabulary) {
  LayerConf layer = job.layer(index);
  const std::string type = PlainLayerType(layer.type());
  if (type == "embedding") {
    EmbeddingConf& embedding = *layer.mutable_embedding_conf();
    if (!embedding.has_vocabulary()) embedding.set_vocabulary(vocabulary);
    Require(embedding.vocabulary() >= vocabulary,
            "its vocabulary is {}, but the text has {} different tokens; leave it out",
            embedding.vocabulary(), vocabulary);
  }
  const DenseConf& dense = layer.dense_conf();
  if (type == "dense" && index + 1 == job.layer_size() && !dense.has_num_output() &&
      !dense.has_tie())
    layer.mutable_dense_conf()->set_num_output(vocabulary);
  return layer;
}

}  // namespace singa
