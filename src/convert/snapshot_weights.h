// A net's values from one of SINGA's snapshots, by SINGA's names and in its shapes.
#pragma once

#include <string>

#include "singa-like/model/net.h"

namespace singa {

/// `path` is the binary file, its description or their prefix. It must have exactly the net's
/// parameters. After an error the net is as it was.
void ReadSnapshotWeights(const std::string& path, Net* net);

}  // namespace singa
