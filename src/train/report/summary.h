#pragma once

#include <string>
#include <vector>

#include "singa-like/model/net.h"

namespace singa {

/// Shapes and FLOPs are those of one sample's forward pass. Only learnable values count as
/// parameters.
struct NetSummary {
  struct Row {
    std::string name;
    std::string type;
    Shape output_shape;
    size_t parameters = 0;
    double flops = 0;
  };
  std::vector<Row> layers;
  size_t parameters = 0;
  double flops = 0;
};

NetSummary Summarize(const Net& net);

}  // namespace singa
