// Short text as a bag of words, for a net that has no tokenizer.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "singa-like/proto/model.pb.h"

namespace singa {

/// The runs of letters and digits, in lower case. In scripts that use no spaces, each character.
std::vector<std::string> WordsOf(std::string_view text);

/// Gives `column` the terms that recur in these texts, and room for nearly any text's.
void FitWords(const std::vector<std::string_view>& texts, TableLayout::Column* column);

/// Finds a column's terms. The column must outlive it.
class WordIndex {
 public:
  explicit WordIndex(const TableLayout::Column& column);

  /// The ids, counted from 1, of the text's known terms, each once.
  std::vector<int32_t> IdsOf(std::string_view text) const;

 private:
  std::unordered_map<std::string_view, int32_t> ids_;
};

}  // namespace singa
