#pragma once

#include <string>
#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

class Net;

struct BuiltInLayerType {
  std::string type;
  /// Its field of LayerConf, or nothing.
  std::string settings;
};
/// Those that users write, and so not the one that only an import makes.
std::vector<BuiltInLayerType> BuiltInLayerTypes();

/// A type's name in lower case, without SINGA's prefix, and with an alias resolved.
std::string PlainLayerType(const std::string& type);

/// Rejects a net that its settings would not make again: one with a subclass of a registered layer
/// under that layer's type.
void RequireRecreatable(const Net& net);

/// Whether CreateLayer gives one of ours.
bool IsBuiltInType(const std::string& type);
/// Ours, even where the program has registered a layer of its own under that name.
std::shared_ptr<Layer> CreateBuiltInLayer(const std::string& type);

/// Rejects another type's settings, if `type` is built in.
void RequireOwnSettings(const std::string& type, const LayerConf& conf);
/// For a net's layer: rejects those, and the batch's axis.
void RequireFitsType(const Layer& layer, const LayerConf& conf);

}  // namespace singa
