// Continuing a text, one token at a time.
#include <algorithm>
#include <random>
#include <utility>

#include "core/device/scalar_formulas.h"
#include "data/text/chat.h"
#include "data/text/tokenizer.h"
#include "io/text.h"
#include "io/text_layout.h"
#include "model/key_value_cache.h"
#include "serve/sampling.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/io/model.h"
#include "singa-like/model/layer/embedding.h"

namespace singa {
namespace {

/// The most tokens that the model sees at once.
size_t ContextOf(const Model& model) {
  size_t context = model.net().input_shape()[0];  // kVaries is the largest number.
  if (const TextLayout& text = model.info().text(); model.info().has_text())
    context = std::min<size_t>(context, std::max(text.context(), text.generation_context()));
  for (const auto& layer : model.net().layers()) {
    const auto* embedding = dynamic_cast<const Embedding*>(layer.get());
    if (embedding != nullptr && !embedding->positions().empty())
      context = std::min(context, embedding->positions().shape(0));
  }
  return context;
}

/// The ids that can be written. A net may have scores for more than its text has.
size_t VocabularyOf(const Model& model) {
  const std::vector<Shape> inputs = model.net().input_shapes();
  const Shape output = model.net().output_shape();
  Require(!model.info().text().whole_texts(),
          "this model reads whole texts, and does not continue them; use predict or embed");
  Require(inputs.size() == 1 && inputs[0].size() == 1 && output.size() == 2 &&
              output[0] == inputs[0][0] && output[1] != kVaries,
          "generating needs a model that gives a score for each id at each token of its one input, "
          "but this one gives {} for {}",
          output, inputs[0]);
  const size_t known = VocabularySize(model.info().text());
  return known > 0 ? std::min(known, output[1]) : output[1];
}

std::vector<int32_t> IdsOfPrompt(const Tokenizer& tokenizer, const TextLayout& layout,
                                 std::string_view prompt, bool chat) {
  Require(!prompt.empty(), "the prompt is empty; give at least one token to go on from");
  std::string text = chat ? ChatPrompt(layout.chat_template(), prompt) : std::string(prompt);
  if (!layout.has_tokenizer_json()) UnifyLineEnds(text);  // As in its training text.
  // A chat template has the special tokens itself.
  return At("the prompt",
            [&] { return chat ? tokenizer.Encode(text) : tokenizer.EncodeWhole(text); });
}

}  // namespace

class TokenStream::State {
 public:
  State(Model model, std::vector<int32_t> prompt, const GenerateOptions& options)
      : model_(std::move(model)),
        options_(options),
        vocabulary_(VocabularyOf(model_)),
        context_(ContextOf(model_)),
        seed_(options.seed ? *options.seed : std::random_device()()),
        cached_(options.cache && KeyValueCache::Suits(model_.net())),
        window_(std::move(prompt)) {
    RequireValid(options);
    Require(!window_.empty(), "the prompt is empty; give at least one token to go on from");
    for (const int32_t id : window_) {
      Require(static_cast<size_t>(id) < vocabulary_,
              "the prompt's id {} is out of range; a vocabulary of {} has the ids 0 to {}", id,
              vocabulary_, vocabulary_ - 1);
    }
    const TextLayout& text = model_.info().text();
    ends_.assign(text.end_id().begin(), text.end_id().end());
    if (!text.end_token().empty())
      ends_.push_back(model_.tokenizer().Find(text.end_token()).value_or(-1));
    if (options.end_token) ends_ = {*options.end_token};
    Require(std::cmp_less(options.end_token.value_or(0), vocabulary_),
            "the end_token {} is out of range for a vocabulary of {}",
            options.end_token.value_or(0), vocabulary_);
    if (options.slide == 0) options_.slide = context_ <= kShortContext ? 1 : context_ / 4;
    if (window_.size() > context_) Drop(window_.size() - context_);
  }

  std::optional<int32_t> Next() {
    if (made_ == options_.tokens) return std::nullopt;
    if (window_.size() > context_) Drop(std::min(options_.slide, context_));
    const std::vector<double> logits = SliceRows(LastLogits(), 0, vocabulary_).ToVector<double>();
    const double chance = Philox(seed_, 0, 0, made_++).word[0] * 0x1p-32;
    const int32_t id = ChooseToken(logits, options_, chance);
    if (std::ranges::count(ends_, id) > 0) {
      made_ = options_.tokens;
      return std::nullopt;
    }
    return window_.emplace_back(id);
  }

 private:
  static constexpr size_t kShortContext = 256;

  // What is kept of the later tokens depends on the dropped ones, so all are read again.
  void Drop(size_t count) {
    window_.erase(window_.begin(), window_.begin() + static_cast<ptrdiff_t>(count));
    cache_.Clear();
  }

  Tensor LastLogits() {
    const Net& net = model_.net();
    const auto batch = [](const std::vector<int32_t>& ids) {
      return Tensor::From({1, ids.size()}, ids);
    };
    if (!cached_) {
      // A net of one length gets zeros at the end, which no earlier token sees.
      std::vector<int32_t> ids = window_;
      if (!Varies(net.input_shape())) ids.resize(net.input_shape()[0]);
      return Index(net.Predict(batch(ids)), {0, static_cast<int64_t>(window_.size()) - 1});
    }
    // In parts, since there are logits for each token that is read.
    Tensor logits;
    while (cache_.length() < window_.size()) {
      const auto unread = std::span(window_).subspan(cache_.length());
      const auto part = unread.first(std::min(unread.size(), kShortContext));
      logits = cache_.Predict(net, batch({part.begin(), part.end()}));
    }
    if (logits.empty()) Reject("the stream has failed before, and cannot go on");
    return Index(logits, {0, -1});
  }

  Model model_;
  GenerateOptions options_;
  size_t vocabulary_, context_;
  uint64_t seed_;
  bool cached_;
  std::vector<int32_t> window_, ends_;
  KeyValueCache cache_;
  size_t made_ = 0;
};

TokenStream::TokenStream(Model model, std::vector<int32_t> prompt, const GenerateOptions& options)
    : state_(std::make_unique<State>(std::move(model), std::move(prompt), options)) {}
TokenStream::TokenStream(TokenStream&&) noexcept = default;
TokenStream& TokenStream::operator=(TokenStream&&) noexcept = default;
TokenStream::~TokenStream() = default;

std::optional<int32_t> TokenStream::Next() { return state_->Next(); }

TextStream::TextStream(const Model& model, std::string_view prompt, const GenerateOptions& options)
    : model_(model),
      stream_(model, IdsOfPrompt(model.tokenizer(), model.info().text(), prompt, options.chat),
              options) {}

std::optional<std::string> TextStream::Next() {
  while (const std::optional<int32_t> id = stream_.Next()) {
    held_ += model_.tokenizer().Spell(tokens_.emplace_back(*id), false);
    if (std::string piece = TakeText(held_, false); !piece.empty()) return piece;
  }
  return held_.empty() ? std::nullopt : std::optional(TakeText(held_, true));
}

Generation Model::Generate(std::string_view prompt, const GenerateOptions& options,
                           const std::function<void(const std::string&)>& on_text) const {
  TextStream stream(*this, prompt, options);
  std::string text;
  while (const std::optional<std::string> piece = stream.Next()) {
    text += *piece;
    if (on_text) on_text(*piece);
  }
  return {text, stream.tokens()};
}

}  // namespace singa
