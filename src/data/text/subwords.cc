// The tokenizer that a tokenizer.json describes. A text is cut at its added tokens, normalised, cut
// into words, and each word into tokens. The file's padding and truncation are not applied.
#include <algorithm>
#include <array>

#include "data/text/normalizer.h"
#include "data/text/splitter.h"
#include "data/text/tokenizer.h"
#include "data/text/unicode.h"
#include "data/text/word_model.h"

namespace singa {
namespace {

/// Tokens that are found in a text before all else: the leftmost, and of those the longest.
class AddedTokens {
 public:
  struct Entry {
    std::string text;
    int32_t id;
    bool takes_space_before, takes_space_after;
  };

  void Add(const Entry& token) {
    if (token.text.empty()) return;
    std::vector<Entry>& alike = by_first_byte_[static_cast<unsigned char>(token.text[0])];
    const auto size = [](const Entry& entry) { return entry.text.size(); };
    alike.insert(std::ranges::upper_bound(alike, size(token), std::greater(), size), token);
  }

  /// Appends their ids, and calls encode(part) for what lies between them.
  template <class Encode>
  void Split(std::string_view text, std::vector<int32_t>* ids, const Encode& encode) const {
    for (size_t at = 0; at < text.size();) {
      const std::vector<Entry>& alike = by_first_byte_[static_cast<unsigned char>(text[at])];
      const auto token = std::ranges::find_if(
          alike, [&](const Entry& entry) { return text.substr(at).starts_with(entry.text); });
      if (token == alike.end()) {
        ++at;
        continue;
      }
      encode(token->takes_space_before ? WithoutSpaceAtEnd(text.substr(0, at))
                                       : text.substr(0, at));
      ids->push_back(token->id);
      text.remove_prefix(std::exchange(at, 0) + token->text.size());
      for (std::string_view rest = text;
           token->takes_space_after && !rest.empty() && IsWhiteSpace(TakeCharacter(rest));)
        text = rest;
    }
    encode(text);
  }

 private:
  static std::string_view WithoutSpaceAtEnd(std::string_view text) {
    size_t end = 0;
    for (std::string_view rest = text; !rest.empty();) {
      if (!IsWhiteSpace(TakeCharacter(rest))) end = text.size() - rest.size();
    }
    return text.substr(0, end);
  }

  std::array<std::vector<Entry>, 256> by_first_byte_;  // The longest first.
};

class Subwords final : public Tokenizer {
 public:
  explicit Subwords(const JsonValue& conf) {
    if (conf.Has("normalizer")) normalize_.Add(conf["normalizer"]);
    if (conf.Has("pre_tokenizer")) splitter_.Add(conf["pre_tokenizer"]);
    model_ = WordModel::Read(conf["model"], splitter_.byte_level());
    if (conf.Has("added_tokens")) {
      for (const JsonValue& token : conf["added_tokens"].Items()) AddToken(token);
    }
    if (conf.Has("post_processor")) AddFrame(conf["post_processor"]);
  }

  size_t size() const override { return std::max(model_->tokens().size(), added_.size()); }
  // The vocabulary may spell it in its own way, as it does a line break.
  std::optional<int32_t> Find(std::string_view token) const override {
    if (const std::optional<int32_t> id = FindSpelt(token)) return id;
    const std::vector<int32_t> ids = Encode(token);
    return ids.size() == 1 && SpellKnown(ids[0], true) == token ? std::optional(ids[0])
                                                                : std::nullopt;
  }

  std::vector<int32_t> Encode(std::string_view text) const override {
    RequireUtf8(text);
    std::vector<int32_t> ids;
    const WordSplitter::Take take = [&](std::string_view word) { model_->Encode(word, &ids); };
    raw_.Split(text, &ids, [&](std::string_view part) {
      normalized_.Split(normalize_(part), &ids,
                        [&](std::string_view rest) { splitter_.Split(rest, take); });
    });
    return ids;
  }

 private:
  std::optional<int32_t> FindSpelt(std::string_view token) const {
    const std::optional<int32_t> id = added_.Find(token);
    return id ? id : model_->tokens().Find(token);
  }

  std::string SpellKnown(int32_t id, bool first) const override {
    const bool added = std::cmp_less(id, added_.size()) && !added_[id].empty();
    if (!added && std::cmp_greater_equal(id, model_->tokens().size())) return "";
    return model_->Spell(added ? added_[id] : model_->tokens()[id], first);
  }

  void AddToken(const JsonValue& conf) {
    conf.Expect("single_word", "false");
    const auto text = conf["content"].As<std::string>();
    // Whatever id the file states, a known token keeps its own and a new one gets the next.
    const int32_t id = FindSpelt(text).value_or(static_cast<int32_t>(size()));
    if (text.empty()) return;
    added_.Add(text, id);
    const bool normalized = conf.Get("normalized", false);
    (normalized ? normalized_ : raw_)
        .Add({normalized ? normalize_(text) : text, id, conf.Get("lstrip", false),
              conf.Get("rstrip", false)});
  }

  void AddFrame(const JsonValue& conf) {
    const auto type = conf["type"].As<std::string>();
    Frame frame;
    const auto add = [](const JsonValue& id, std::vector<int32_t>& ids) {
      ids.push_back(static_cast<int32_t>(id.As<uint32_t>()));
    };
    if (type == "Sequence") {
      for (const JsonValue& step : conf["processors"].Items()) AddFrame(step);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      for (const std::string key : {"cls", "sep"}) {
        const std::vector<JsonValue> token = conf[key].Items();
        if (token.size() != 2) conf[key].Refuse();
        add(token[1], key == "cls" ? frame.before : frame.after);
      }
    } else if (type == "TemplateProcessing") {
      size_t texts = 0;
      for (const JsonValue& item : conf["single"].Items()) {
        texts += item.Has("Sequence") ? 1 : 0;
        if (item.Has("Sequence")) continue;
        const auto name = item["SpecialToken"]["id"].As<std::string>();
        for (const JsonValue& id : conf["special_tokens"][name]["ids"].Items())
          add(id, texts == 0 ? frame.before : frame.after);
      }
      if (texts != 1) conf["single"].Refuse();
    } else if (type != "ByteLevel") {
      conf["type"].Refuse();
    }
    frame_.before.insert(frame_.before.begin(), frame.before.begin(), frame.before.end());
    frame_.after.insert(frame_.after.end(), frame.after.begin(), frame.after.end());
  }

  TextNormalizer normalize_;
  WordSplitter splitter_;
  std::unique_ptr<const WordModel> model_;
  TokenTable added_;
  AddedTokens raw_, normalized_;
};

}  // namespace

std::shared_ptr<const Tokenizer> SubwordTokenizer(const JsonValue& json) {
  return std::make_shared<Subwords>(json);
}

}  // namespace singa
