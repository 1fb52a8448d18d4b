// The `model` of a tokenizer.json, which turns each word into ids.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/json.h"

namespace singa {

/// A vocabulary's tokens, both ways. It finds a view without copying it.
class TokenTable {
 public:
  /// Later ids are refused, so that a small file cannot claim much memory.
  static constexpr uint32_t kMostIds = 1U << 21U;

  void Add(std::string token, uint64_t id);
  size_t size() const { return tokens_.size(); }
  const std::string& operator[](int32_t id) const { return tokens_[id]; }
  std::optional<int32_t> Find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::vector<std::string> tokens_;
  std::unordered_map<std::string, int32_t, Hash, std::equal_to<>> ids_;
};

class WordModel {
 public:
  /// WordPiece, or with `byte_level` byte-pair encoding.
  static std::unique_ptr<const WordModel> Read(const JsonValue& conf, bool byte_level);
  virtual ~WordModel() = default;

  const TokenTable& tokens() const { return tokens_; }
  virtual void Encode(std::string_view word, std::vector<int32_t>* ids) const = 0;
  /// The bytes that a token adds to a text, of which it may be the `first`.
  virtual std::string Spell(const std::string& token, bool first) const = 0;

 protected:
  explicit WordModel(const JsonValue& vocabulary);
  /// The id of a token that the file names.
  int32_t IdOf(std::string_view token, const char* role) const;

 private:
  TokenTable tokens_;
};

}  // namespace singa
