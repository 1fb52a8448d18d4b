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

/// The shape of a sample, or those of the inputs where they cannot be joined into one.
std::string DescribeInputs(const Net& net);
/// What the metrics' `samples` counts, in the singular.
inline const char* CountedThing(const Metrics& metrics) {
  return metrics.of_tokens ? "token" : "sample";
}

}  // namespace singa
