#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "singa-like/proto/model.pb.h"

namespace singa {

/// Rejects a tokenizer that we do not have, and an end token that it could not find.
void RequireTokenizer(const std::string& name, const std::string& end_token);

/// The first token of a text that is not empty: its `end_token`, or else a character. Empty if the
/// text does not start with UTF-8.
std::string_view FirstToken(std::string_view text, std::string_view end_token);
/// The first place from `at` on where the text can be cut without splitting a token or a "\r\n". It
/// looks at most kCutMargin bytes beyond `at`.
size_t NextCut(std::string_view text, size_t at, std::string_view end_token);
inline constexpr size_t kCutMargin = 256;

/// `"é" (U+00E9)`
std::string DescribeToken(std::string_view token);

/// Turns text into a model's ids and back. Any number of threads may share one.
class Tokenizer {
 public:
  explicit Tokenizer(const TextLayout& layout);

  size_t size() const { return tokens_.size(); }
  std::optional<int32_t> Find(std::string_view token) const;
  std::optional<int32_t> end_token() const { return Find(end_token_); }

  /// A character outside the vocabulary is an error that names it and its place.
  std::vector<int32_t> Encode(std::string_view text) const;
  std::string Decode(const std::vector<int32_t>& ids) const;

 private:
  static constexpr int32_t kNone = -1;

  std::vector<std::string> tokens_;
  std::string end_token_;
  std::unordered_map<std::string, int32_t> ids_;
  std::array<int32_t, 256> of_byte_;  // The same for the tokens of one byte.
};

}  // namespace singa
