// How a checkpoint's inputs are prepared.
#pragma once

#include "hub/blueprint.h"
#include "hub/folder.h"

namespace singa::hub {

/// From tokenizer.json, or else from vocab.txt, or vocab.json and merges.txt. Nothing if the
/// checkpoint has none of them.
std::optional<TextLayout> ReadTokenizer(const Folder& folder);
/// Adds the tokenizer to a model of text, with its end tokens and its chat template.
void ReadTextSettings(const Folder& folder, const JsonValue& config, Blueprint& plan);

/// From a preprocessor_config.json.
void ReadVitPreprocessing(const JsonValue& conf, Blueprint& plan);
/// From a pretrained_cfg, which gives the net its input too.
void ReadTimmPreprocessing(const JsonValue& conf, Blueprint& plan);

}  // namespace singa::hub
