#pragma once

#include <string>

#include "singa-like/model/layer.h"

namespace singa {

/// A type's name in lower case, without SINGA's prefix, and with an alias resolved.
std::string PlainLayerType(const std::string& type);

/// Whether it is a built-in layer that cannot take several.
bool TakesOneInput(const Layer& layer);

/// Rejects another type's settings, and several inputs where the type takes one.
void RequireFitsType(const LayerConf& conf);

}  // namespace singa
