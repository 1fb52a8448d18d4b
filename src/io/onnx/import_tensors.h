// An ONNX file's tensors, wherever it keeps their values.
#pragma once

#include <filesystem>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/onnx.pb.h"

namespace singa::onnx_import {

/// What is known before any batch is. Integers are held as float64.
struct Constant {
  Tensor values;
  bool integer = false;
};

/// `folder` is the model's, outside which no external data is read. Nothing is allocated before
/// the values are known to be there.
Constant ReadTensor(const onnx::TensorProto& proto, const std::filesystem::path& folder);

/// Whether ReadTensor takes a TensorProto::DataType, and whether as a floating type.
bool IsReadable(int64_t type);
bool IsReal(int64_t type);

}  // namespace singa::onnx_import
