// What sentence-transformers puts after an encoder: pooling, dense layers and normalising. Each is
// a module with a folder of its own, and modules.json lists them.
#pragma once

#include <map>
#include <string>

#include "hub/blueprint.h"
#include "hub/folder.h"

namespace singa::hub {

/// The member of config.json that has the classes of a last dense module. In their usual place,
/// transformers would give their names to a head of its own.
inline constexpr const char* kLabelsOfModules = "dense_module_labels";

/// Adds their layers after "blocks". The tensors of a dense one are "FOLDER/linear.weight".
void ReadSentenceModules(const Folder& folder, const JsonValue& config, Blueprint& plan);

/// Adds the layers of `net` that follow "blocks" as such modules, and gives their files of settings
/// by name. Nothing if they cannot be written so.
std::map<std::string, std::string> WriteSentenceModules(const Net& net, const ModelInfo& info,
                                                        Blueprint& plan);

}  // namespace singa::hub
