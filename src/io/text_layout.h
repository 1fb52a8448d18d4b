// What a model file says about reading text.
#pragma once

#include "singa-like/proto/model.pb.h"

namespace singa {

/// The number of ids, or 0 without a tokenizer.
inline size_t VocabularySize(const TextLayout& layout) {
  return layout.has_vocabulary() ? layout.vocabulary() : layout.token_size();
}

/// Whether it is a language model, which predicts the next token.
inline bool ContinuesText(const ModelInfo& info) {
  return info.has_text() && !info.text().whole_texts();
}

/// Whether a row's sample is the text of one column.
inline bool HasTextColumn(const TableLayout& layout) {
  return layout.column_size() == 1 && layout.column(0).tokens();
}

}  // namespace singa
