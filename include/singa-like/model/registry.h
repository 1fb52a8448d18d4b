#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// A layer that is yet to be set up. Letter case does not matter, nor do SINGA's prefixes singa_,
/// singacpp_, singacuda_ and cudnn_.
std::shared_ptr<Layer> CreateLayer(const std::string& type);

/// Every name that CreateLayer takes; on request only one for each type.
std::vector<std::string> GetRegisteredLayers(bool with_aliases = true);

/// Makes a layer of your own work in jobs, nets and model files. It may replace another of yours,
/// or a built-in type that is newer than release 0.1.0, but no older one.
void RegisterLayer(const std::string& type, std::function<std::shared_ptr<Layer>()> create);

template <class T>
void RegisterLayer(const std::string& type) {
  RegisterLayer(type, [] { return std::make_shared<T>(); });
}

}  // namespace singa
