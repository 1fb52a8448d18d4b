// The whole graph of a net or a module, with its inputs and outputs.
#pragma once

#include <vector>

#include "convert/onnx/export_graph.h"
#include "singa-like/io/model_file.h"

namespace singa::onnx {

inline constexpr const char* kExportAction = "write the net as ONNX";

/// With what `info` says is done before and after it.
void WriteNet(const Net& net, const ModelInfo& info, GraphWriter* graph);

/// A net without layers whose inputs are these, on the module's device and in its type.
Net NetWithInputs(Layer& module, const std::vector<InputConf>& inputs);
/// For the inputs of such a net.
void WriteModule(Layer& module, const Net& shell, GraphWriter* graph);

}  // namespace singa::onnx
