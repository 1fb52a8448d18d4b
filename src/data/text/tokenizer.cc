#include "data/text/tokenizer.h"

#include <utf8proc.h>

#include "io/text.h"
#include "model/settings.h"

namespace singa {
namespace {

/// The length of the character at the start of `text`, or 0 if there is none.
size_t ReadCharacter(std::string_view text, utf8proc_int32_t* code) {
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), code);
  return length > 0 ? length : 0;
}

}  // namespace

void RequireTokenizer(const std::string& name, const std::string& end_token) {
  Require(ToLower(name) == "characters", "the only tokenizer is \"characters\", not {}",
          InQuotes(name));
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
  utf8proc_int32_t code = 0;
  return text.substr(0,
                     static_cast<unsigned char>(text[0]) < 0x80 ? 1 : ReadCharacter(text, &code));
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
  utf8proc_int32_t code = 0;
  const bool single = !token.empty() && ReadCharacter(token, &code) == token.size();
  return InQuotes(token) + (single ? fmt::format(" (U+{:04X})", code) : "");
}

Tokenizer::Tokenizer(const TextLayout& layout)
    : tokens_(layout.token().begin(), layout.token().end()), end_token_(layout.end_token()) {
  RequireTokenizer(layout.tokenizer(), end_token_);
  of_byte_.fill(kNone);
  for (int32_t id = 0; const std::string& token : tokens_) {
    Require(!token.empty() && ids_.emplace(token, id).second,
            "the vocabulary's token {} is empty or comes twice", id);
    if (token.size() == 1) of_byte_[static_cast<unsigned char>(token[0])] = id;
    ++id;
  }
}

std::optional<int32_t> Tokenizer::Find(std::string_view token) const {
  if (token.size() == 1) {
    const int32_t id = of_byte_[static_cast<unsigned char>(token[0])];
    return id == kNone ? std::nullopt : std::optional(id);
  }
  const auto found = ids_.find(std::string(token));
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<int32_t> Tokenizer::Encode(std::string_view text) const {
  std::vector<int32_t> ids;
  ids.reserve(text.size());
  while (!text.empty()) {
    const std::string_view token = FirstToken(text, end_token_);
    const std::optional<int32_t> id = Find(token);
    if (token.empty()) {
      Reject("character {} is the byte {}, which is not UTF-8", ids.size() + 1,
             Excerpt(text.substr(0, 1)));
    }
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

std::string Tokenizer::Decode(const std::vector<int32_t>& ids) const {
  std::string text;
  for (const int32_t id : ids) {
    Require(static_cast<size_t>(id) < size(),
            "the id {} is out of range; a vocabulary of {} has the ids 0 to {}", id, size(),
            size() - 1);
    text += tokens_[id];
  }
  return text;
}

}  // namespace singa
