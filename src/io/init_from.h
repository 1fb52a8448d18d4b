#pragma once

#include "io/safetensors.h"
#include "singa-like/io/model_file.h"

namespace singa {

/// Points to `import` if the path is that of one of SINGA's snapshots.
void RequireNoSnapshot(const std::string& path);

/// InitFrom for tensors in memory that are laid out as TensorsOnDisk gives them. With `strict`, it
/// is an error unless they are exactly the net's parameters.
InitReport InitFromTensors(const NamedTensors& tensors, bool strict, Net* net);

}  // namespace singa
