// What is particular to a job that learns from text.
#pragma once

#include <optional>

#include "singa-like/train/job.h"

namespace singa {

/// Whether data.text.tokenizer is the path of a file.
inline bool NamesTokenizerFile(const TextConf& text) { return text.tokenizer().ends_with(".json"); }

/// The checks of a job with data.text that need no other file.
void CheckTextSettings(const Job& job);

/// The vocabulary of init_from's model, whose weights mean nothing with another, or else that of
/// the job's tokenizer.json. Nothing where it is found in the text.
std::optional<TextLayout> GivenVocabulary(const Job& job);

/// The job's layer number `index`, with the sizes that it leaves to the text's vocabulary.
LayerConf LayerForVocabulary(const JobConf& job, int index, size_t vocabulary);

}  // namespace singa
