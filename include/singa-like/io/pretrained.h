// Published models: the checkpoints of BERT, DistilBERT, GPT-2, Llama, ViT and timm's ResNets.
#pragma once

#include <string>

#include "singa-like/io/model_file.h"

namespace singa {

/// A checkpoint as a net of our layers, with its tokenizer or its preprocessing of images. `source`
/// is a folder that has a config.json, or "hf:NAME" or "hf:NAME@REVISION" for one to download into
/// Hugging Face's cache. Weights in float32 are mapped, so their files must not be changed while
/// the net lives. Any other source is given to LoadNet.
LoadedNet LoadPretrained(const std::string& source, const LoadOptions& options = {});

/// Writes a model that began as a checkpoint into a folder that `transformers` loads. The folder
/// must be new or empty.
void ExportCheckpoint(const Net& net, const ModelInfo& info, const std::string& folder);

}  // namespace singa
