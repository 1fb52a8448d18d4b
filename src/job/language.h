// What is particular to a job that learns from text.
#pragma once

#include <optional>

#include "singa-like/train/job.h"

namespace singa {

/// The checks of a job with data.text that need no other file.
void CheckTextSettings(const Job& job);

/// The vocabulary of init_from's model, if it has one. Its weights mean nothing with another.
std::optional<TextLayout> InheritedVocabulary(const Job& job);

/// The job's layer number `index`, with the sizes that it leaves to the text's vocabulary.
LayerConf LayerForVocabulary(const JobConf& job, int index, size_t vocabulary);

}  // namespace singa
