// Whole texts as samples: the lines of a file, the cells of a column or a caller's strings.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/sample_source.h"
#include "data/text/tokenizer.h"

namespace singa {

/// Those of a plain or gzip file in any encoding that DecodeText reads, empty ones included.
std::vector<std::string> ReadLines(const std::string& path);

/// Each batch is kInt [texts, its most tokens], padded with -1. Texts are cut at `context` tokens,
/// with one warning that starts with `place`. `numbers` are those of their rows; default: from 1.
std::shared_ptr<const SampleSource> TextSamples(const Tokenizer& tokenizer, size_t context,
                                                const std::vector<std::string>& texts,
                                                const std::string& place,
                                                std::vector<int32_t> numbers = {});
/// All of them as one batch.
Tensor ReadAll(const SampleSource& source);

/// The tokens in each row of a padded batch.
std::vector<size_t> LengthsOf(const Tensor& ids);

}  // namespace singa
