// What sparse rows and incremental evaluation need to know of a net's graph.
#pragma once

#include <vector>

#include "model/net/graph.h"
#include "singa-like/model/layer/diff_dense.h"

namespace singa {

/// The node's layer if that is a diff_dense which reads one of the net's inputs, else null.
const DiffDense* AsFeatureLayer(const Graph& graph, const Graph::Node& node);
/// The numbers of all such nodes. It rejects a net that has none.
std::vector<size_t> FeatureNodes(const Graph& graph);

/// Rejects sparse rows for this input unless each layer that reads it can take them.
void RequireSparseReaders(const Graph& graph, size_t input, const Tensor& rows);

}  // namespace singa
