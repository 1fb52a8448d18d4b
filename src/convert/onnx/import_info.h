// What an ONNX model says about its inputs, its classes and its loss.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "convert/onnx/import_node.h"

namespace singa::onnx_import {

/// Takes the ModelInfo and the loss from the metadata.
void ReadMetadata(const onnx::ModelProto& model, ForeignNet* foreign);

/// Moves the normalisation and the target's scaling of one of our exports from the graph into
/// `info`, and returns their nodes. The graph decides: where it has no such nodes, `info` has no
/// such values. `inputs` and the initializers have their values already.
std::set<const onnx::NodeProto*> TakeScaling(const onnx::GraphProto& graph,
                                             const std::vector<std::string>& inputs,
                                             Conversion& conversion, ModelInfo* info);

}  // namespace singa::onnx_import
