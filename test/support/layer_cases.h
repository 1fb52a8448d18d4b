#pragma once

#include <string>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa::test {

struct LayerCase {
  std::string type;
  std::string settings = {};  // NOLINT(readability-redundant-member-init): rows may omit it
  /// Whole batches, one for each input.
  std::vector<Shape> inputs = {{2, 3, 4, 5}};
  /// If not 0, the inputs hold ids below this.
  size_t ids = 0;
};

/// At least one for each layer of the registry.
std::vector<LayerCase> AllLayerCases();

}  // namespace singa::test
