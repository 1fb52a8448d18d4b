// An ONNX model as one layer that runs its graph, for what our layers cannot express.
#pragma once

#include <filesystem>

#include "convert/foreign_net.h"
#include "singa-like/proto/onnx.pb.h"

namespace singa::onnx_import {

/// Replaces each call of one of the model's functions by the function's nodes.
void InlineFunctions(onnx::ModelProto* model);

/// The model has no calls left. `folder` holds its external data.
ForeignNet ConvertToOneLayer(onnx::ModelProto model, int64_t opset,
                             const std::filesystem::path& folder, const Shape& input_shape);

}  // namespace singa::onnx_import
