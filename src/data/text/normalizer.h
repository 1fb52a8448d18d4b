#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"

namespace singa {

/// The `normalizer` of a tokenizer.json: BertNormalizer, Lowercase, NFC or a Sequence of them.
class TextNormalizer {
 public:
  void Add(const JsonValue& conf);
  /// For valid UTF-8.
  std::string operator()(std::string_view text) const;

 private:
  std::vector<std::function<std::string(std::string_view)>> steps_;
};

}  // namespace singa
