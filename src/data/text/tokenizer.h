#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// Turns text into a model's ids and back. Any number of threads may share one.
class Tokenizer {
 public:
  static std::shared_ptr<const Tokenizer> For(const TextLayout& layout);
  virtual ~Tokenizer() = default;

  virtual size_t size() const = 0;
  virtual std::optional<int32_t> Find(std::string_view token) const = 0;

  /// The text's own tokens. One that cannot be encoded is an error that names its place.
  virtual std::vector<int32_t> Encode(std::string_view text) const = 0;
  /// Those between the special tokens that a whole text gets, such as BERT's [CLS] and [SEP]. If
  /// that would be more than `most`, the text is cut, and `cut` is set.
  std::vector<int32_t> EncodeWhole(std::string_view text, size_t most = SIZE_MAX,
                                   bool* cut = nullptr) const;

  /// The bytes that an id adds to a text, of which it may be the `first`. They may end within a
  /// character.
  std::string Spell(int32_t id, bool first) const;
  std::string Decode(const std::vector<int32_t>& ids) const;

 protected:
  struct Frame {
    std::vector<int32_t> before, after;
  };
  Frame frame_;

 private:
  virtual std::string SpellKnown(int32_t id, bool first) const = 0;
};

std::shared_ptr<const Tokenizer> CharacterTokenizer(const TextLayout& layout);
/// From the content of a tokenizer.json.
std::shared_ptr<const Tokenizer> SubwordTokenizer(const JsonValue& json);
/// A layout that has this tokenizer, after checking it.
TextLayout SubwordLayout(const std::string& json, const JsonValue& parsed);
inline TextLayout SubwordLayout(const std::string& json) {
  return SubwordLayout(json, JsonValue::Parse(json));
}

/// Takes the whole characters from the start of `bytes`, with U+FFFD for what is not UTF-8. One
/// that is unfinished stays there, unless the text is `complete`.
std::string TakeText(std::string& bytes, bool complete);

}  // namespace singa
