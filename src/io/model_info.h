#pragma once

#include <optional>
#include <string>

#include "singa-like/proto/model.pb.h"

namespace singa {

/// That of a safetensors file, if it is one of our models.
std::optional<ModelInfo> ReadModelInfo(const std::string& path);

}  // namespace singa
