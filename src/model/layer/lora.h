// What a LoraConf means.
#pragma once

#include <string>

#include "singa-like/proto/layer.pb.h"

namespace singa {

/// alpha/rank, after checking both.
double LoraScale(const LoraConf& conf);

/// Whether an entry of `layers` matches a dense layer's dotted name, or the end of it.
bool MatchesLayer(const std::string& pattern, const std::string& name);
bool Adapts(const LoraConf& conf, const std::string& name);

}  // namespace singa
