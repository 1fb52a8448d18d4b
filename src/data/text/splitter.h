#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "io/json.h"

namespace singa {

/// The `pre_tokenizer` of a tokenizer.json, which cuts a text into words: BertPreTokenizer,
/// ByteLevel, Digits, Split or a Sequence of them.
class WordSplitter {
 public:
  using Take = std::function<void(std::string_view)>;

  void Add(const JsonValue& conf);
  /// Whether the vocabulary spells words byte by byte.
  bool byte_level() const { return byte_level_; }
  /// For valid UTF-8. No word is empty.
  void Split(std::string_view text, const Take& take) const { SplitFrom(0, text, take); }

 private:
  void SplitFrom(size_t step, std::string_view text, const Take& take) const;

  std::vector<std::function<void(std::string_view, const Take&)>> steps_;
  bool byte_level_ = false;
};

}  // namespace singa
