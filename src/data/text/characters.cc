#include "data/text/characters.h"

#include <array>
#include <unordered_map>

#include "data/text/tokenizer.h"
#include "data/text/unicode.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

class Characters final : public Tokenizer {
 public:
  explicit Characters(const TextLayout& layout)
      : tokens_(layout.token().begin(), layout.token().end()), end_token_(layout.end_token()) {
    RequireEndToken(end_token_);
    of_byte_.fill(kNone);
    for (int32_t id = 0; const std::string& token : tokens_) {
      Require(!token.empty() && ids_.emplace(token, id).second,
              "the vocabulary's token {} is empty or comes twice", id);
      if (token.size() == 1) of_byte_[static_cast<unsigned char>(token[0])] = id;
      ++id;
    }
  }

  size_t size() const override { return tokens_.size(); }

  std::optional<int32_t> Find(std::string_view token) const override {
    if (token.size() == 1) {
      const int32_t id = of_byte_[static_cast<unsigned char>(token[0])];
      return id == kNone ? std::nullopt : std::optional(id);
    }
    const auto found = ids_.find(std::string(token));
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  std::vector<int32_t> Encode(std::string_view text) const override {
    RequireUtf8(text);
    std::vector<int32_t> ids;
    ids.reserve(text.size());
    while (!text.empty()) {
      const std::string_view token = FirstToken(text, end_token_);
      const std::optional<int32_t> id = Find(token);
      if (!id) {
        Reject(
            "character {}, {}, is not in the model's vocabulary, because its training text did not "
            "have it; remove or replace it",
            ids.size() + 1, DescribeToken(token));
      }
      ids.push_back(*id);
      text.remove_prefix(token.size());
    }
    return ids;
  }

 private:
  static constexpr int32_t kNone = -1;

  std::string SpellKnown(int32_t id, bool /*first*/) const override { return tokens_[id]; }

  std::vector<std::string> tokens_;
  std::string end_token_;
  std::unordered_map<std::string, int32_t> ids_;
  std::array<int32_t, 256> of_byte_{};  // The same for the tokens of one byte.
};

}  // namespace

void RequireEndToken(const std::string& end_token) {
  Require(end_token.size() <= kCutMargin / 2, "end_token may have at most {} bytes",
          kCutMargin / 2);
  Require(end_token == "\n" || end_token.find_first_of("\r\n") == std::string::npos,
          R"(end_token is either "\n" or has no line break, got {})", InQuotes(end_token));
  for (std::string_view rest = end_token; !rest.empty();) {
    const size_t length = FirstToken(rest, "").size();
    Require(length > 0, "end_token must be UTF-8, got {}", InQuotes(end_token));
    rest.remove_prefix(length);
  }
}

std::string_view FirstToken(std::string_view text, std::string_view end_token) {
  if (!end_token.empty() && text.starts_with(end_token)) return text.substr(0, end_token.size());
  int32_t code = 0;
  return text.substr(0, ReadCharacter(text, &code));
}

size_t NextCut(std::string_view text, size_t at, std::string_view end_token) {
  size_t cut = 0;
  while (cut < std::min(at, text.size())) {
    const std::string_view rest = text.substr(cut);
    cut += rest.starts_with("\r\n") ? 2 : std::max<size_t>(FirstToken(rest, end_token).size(), 1);
  }
  return cut;
}

std::string DescribeToken(std::string_view token) {
  int32_t code = 0;
  const bool single = !token.empty() && ReadCharacter(token, &code) == token.size();
  return InQuotes(token) + (single ? fmt::format(" (U+{:04X})", code) : "");
}

std::shared_ptr<const Tokenizer> CharacterTokenizer(const TextLayout& layout) {
  return std::make_shared<Characters>(layout);
}

}  // namespace singa
