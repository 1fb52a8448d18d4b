#include "data/text/word_model.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <queue>

#include "data/text/unicode.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

bool ContinuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

/// Takes the longest known start of a word, again and again (Wu et al. 2016).
class WordPiece final : public WordModel {
 public:
  explicit WordPiece(const JsonValue& conf)
      : WordModel(conf["vocab"]),
        prefix_(conf.Get<std::string>("continuing_subword_prefix", "##")),
        unknown_(IdOf(conf.Get<std::string>("unk_token", "[UNK]"), "unk_token")),
        most_characters_(conf.Get("max_input_chars_per_word", 100U)) {
    for (int32_t id = 0; std::cmp_less(id, tokens().size()); ++id)
      longest_ = std::max(longest_, tokens()[id].size());
  }

  void Encode(std::string_view word, std::vector<int32_t>* ids) const override {
    const size_t before = ids->size();
    const bool too_long =
        word.size() - std::ranges::count_if(word, ContinuesCharacter) > most_characters_;
    std::string piece;
    while (!word.empty()) {
      const size_t lead = ids->size() > before ? prefix_.size() : 0;
      size_t length = too_long ? 0 : std::min(word.size(), longest_);
      piece.assign(prefix_, 0, lead).append(word, 0, length);
      std::optional<int32_t> id;
      while (length > 0 && !(id = tokens().Find({piece.data(), lead + length}))) --length;
      if (!id) {
        ids->resize(before);
        return ids->push_back(unknown_);
      }
      ids->push_back(*id);
      word.remove_prefix(length);
    }
  }

  std::string Spell(const std::string& token, bool first) const override {
    if (first) return token;
    if (token.starts_with(prefix_)) return token.substr(prefix_.size());
    constexpr std::array kJoined = {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"};
    const bool joined =
        std::ranges::any_of(kJoined, [&](const char* s) { return token.starts_with(s); });
    return joined ? token : ' ' + token;
  }

 private:
  std::string prefix_;
  int32_t unknown_;
  size_t most_characters_, longest_ = 0;
};

/// Joins neighbours, starting from the bytes, in the order of a list of merges (Sennrich et al.
/// 2016). The vocabulary writes each byte as a printable character.
class BytePairs final : public WordModel {
 public:
  explicit BytePairs(const JsonValue& conf)
      : WordModel(conf["vocab"]), whole_words_(conf.Get("ignore_merges", false)) {
    conf.Expect("dropout", "0");
    conf.Expect("byte_fallback", "false");
    conf.Expect("continuing_subword_prefix", R"("")");
    conf.Expect("end_of_word_suffix", R"("")");
    for (int32_t byte = 0, spare = 256; byte < 256; ++byte) {
      const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const int32_t code = printable ? byte : spare++;
      AppendCharacter(code, &spellings_[byte]);
      bytes_[code] = static_cast<char>(byte);
      of_byte_[byte] = tokens().Find(spellings_[byte]).value_or(kNone);
      if (of_byte_[byte] != kNone || !conf.Has("unk_token")) continue;
      conf.Expect("fuse_unk", "false");
      of_byte_[byte] = IdOf(conf["unk_token"].As<std::string>(), "unk_token");
    }
    const JsonValue listed = conf["merges"];
    const nlohmann::json& merges = listed.json();
    Require(merges.is_array(), "model.merges must be a list");
    merges_.reserve(merges.size());
    for (uint32_t rank = 0; const nlohmann::json& merge : merges) AddMerge(merge, rank++);
  }

  void Encode(std::string_view word, std::vector<int32_t>* ids) const override {
    if (whole_words_) {
      std::string spelt;
      for (const unsigned char byte : word) spelt += spellings_[byte];
      if (const auto id = tokens().Find(spelt)) return ids->push_back(*id);
    }
    thread_local std::vector<Symbol> symbols;  // Most words would cost less than their allocation.
    symbols.clear();
    for (const unsigned char byte : word) {
      // A byte that the vocabulary lacks is skipped.
      if (of_byte_[byte] != kNone)
        symbols.push_back({of_byte_[byte], symbols.size() - 1, symbols.size() + 1});
    }
    Merge(symbols);
    for (size_t i = 0; i < symbols.size(); i = symbols[i].next) ids->push_back(symbols[i].id);
  }

  std::string Spell(const std::string& token, bool /*first*/) const override {
    std::string bytes;
    for (std::string_view rest = token; !rest.empty();) {
      const auto found = bytes_.find(TakeCharacter(rest));
      if (found == bytes_.end()) return token;
      bytes += found->second;
    }
    return bytes;
  }

 private:
  static constexpr int32_t kNone = -1;
  struct Symbol {
    int32_t id;  // kNone once it has joined the one before.
    size_t previous, next;
  };
  struct Joined {
    uint32_t rank;
    int32_t id;
  };

  static uint64_t KeyOf(int32_t left, int32_t right) {
    return (static_cast<uint64_t>(left) << 32U) | static_cast<uint32_t>(right);
  }

  void AddMerge(const nlohmann::json& merge, uint32_t rank) {
    std::string both;
    size_t cut = std::string::npos;
    if (merge.is_string()) {
      both = merge;
      cut = both.find(' ');
      if (cut != std::string::npos) both.erase(cut, 1);
    } else if (merge.is_array() && merge.size() == 2 && merge[0].is_string() &&
               merge[1].is_string()) {
      both = merge[0];
      cut = both.size();
      both += merge[1].get_ref<const std::string&>();
    }
    Require(cut != std::string::npos, "merge {} is not a pair of tokens", rank + 1);
    const std::string_view text = both;
    merges_[KeyOf(IdOf(text.substr(0, cut), "merged token"),
                  IdOf(text.substr(cut), "merged token"))] = {rank, IdOf(text, "merged token")};
  }

  /// That of symbol i and the next, or null.
  const Joined* MergeAt(const std::vector<Symbol>& symbols, size_t i) const {
    if (i >= symbols.size() || symbols[i].id == kNone || symbols[i].next >= symbols.size())
      return nullptr;
    const auto found = merges_.find(KeyOf(symbols[i].id, symbols[symbols[i].next].id));
    return found == merges_.end() ? nullptr : &found->second;
  }

  // A heap keeps a long word from taking quadratic time. Entries that are out of date are skipped.
  void Merge(std::vector<Symbol>& symbols) const {
    using Entry = std::pair<uint32_t, size_t>;  // A rank and a symbol.
    thread_local std::priority_queue<Entry, std::vector<Entry>, std::greater<>> due;
    const auto offer = [&](size_t i) {
      if (const Joined* merge = MergeAt(symbols, i)) due.emplace(merge->rank, i);
    };
    for (size_t i = 0; i < symbols.size(); ++i) offer(i);
    while (!due.empty()) {
      const auto [rank, i] = due.top();
      due.pop();
      const Joined* merge = MergeAt(symbols, i);
      if (merge == nullptr || merge->rank != rank) continue;
      Symbol& left = symbols[i];
      Symbol& right = symbols[left.next];
      left = {merge->id, left.previous, right.next};
      right.id = kNone;
      if (left.next < symbols.size()) symbols[left.next].previous = i;
      offer(left.previous);
      offer(i);
    }
  }

  bool whole_words_;
  std::array<std::string, 256> spellings_;
  std::unordered_map<int32_t, char> bytes_;  // By the character that stands for each.
  std::array<int32_t, 256> of_byte_{};
  std::unordered_map<uint64_t, Joined> merges_;
};

}  // namespace

void TokenTable::Add(std::string token, uint64_t id) {
  if (id >= kMostIds)
    Reject("the id of {} must be a whole number below {}", InQuotes(token), kMostIds);
  tokens_.resize(std::max<size_t>(tokens_.size(), id + 1));
  tokens_[id] = token;
  ids_[std::move(token)] = static_cast<int32_t>(id);
}

WordModel::WordModel(const JsonValue& vocabulary) {
  if (!vocabulary.json().is_object()) vocabulary.Refuse();
  for (const auto& entry : vocabulary.json().items()) {
    const nlohmann::json& id = entry.value();
    tokens_.Add(entry.key(), id.is_number_unsigned() ? id.get<uint64_t>() : UINT64_MAX);
  }
}

int32_t WordModel::IdOf(std::string_view token, const char* role) const {
  const std::optional<int32_t> id = tokens_.Find(token);
  if (!id) Reject("the {} {} is not in the vocabulary", role, InQuotes(token));
  return *id;
}

std::unique_ptr<const WordModel> WordModel::Read(const JsonValue& conf, bool byte_level) {
  // Old files leave the type out.
  const auto type = conf.Get<std::string>("type", conf.Has("merges") ? "BPE" : "WordPiece");
  if (type != "BPE" && type != "WordPiece") conf["type"].Refuse();
  Require(byte_level == (type == "BPE"), "{} {} the pre_tokenizer ByteLevel is not supported", type,
          byte_level ? "with" : "without");
  if (byte_level) return std::make_unique<BytePairs>(conf);
  return std::make_unique<WordPiece>(conf);
}

}  // namespace singa
