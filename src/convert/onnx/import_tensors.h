// An ONNX file's tensors, wherever it keeps their values.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <utility>

#include "io/elements.h"
#include "singa-like/core/tensor.h"
#include "singa-like/proto/onnx.pb.h"

namespace singa::onnx_import {

/// What is known before any batch is. Integers are held as float64.
struct Constant {
  Tensor values;
  bool integer = false;
  /// Those that were read as int64, as they are.
  Tensor exact = {};
};

class TensorReader {
 public:
  /// `folder` is the model's, outside which no external data is read.
  explicit TensorReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Nothing is allocated before the values are known to be there.
  Constant Read(const onnx::TensorProto& proto);
  /// Of all tensors so far.
  size_t values_read() const { return values_read_; }

 private:
  Constant ReadExternal(const onnx::TensorProto& proto, const Shape& shape,
                        const ElementFormat& format);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, uint64_t> external_bytes_read_;
  size_t values_read_ = 0;
};

/// Whether a TensorReader takes a TensorProto::DataType, and whether as a floating type.
bool IsReadable(int64_t type);
bool IsReal(int64_t type);

}  // namespace singa::onnx_import
