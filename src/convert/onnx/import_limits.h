// What bounds the memory and the time that reading an ONNX file takes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace singa::onnx_import {

inline constexpr int kMaxNodes = 100'000;
/// Of a node, a value, or a file of external data.
inline constexpr size_t kMaxNameBytes = 16'384;
/// The inputs, outputs or attributes of a node or the graph, and the numbers in a list of sizes,
/// axes or indices.
inline constexpr size_t kMaxListLength = 65'536;
/// In one sample of an input or of a layer's output.
inline constexpr size_t kMaxSampleValues = INT32_MAX;
/// How often tensors may read the bytes of a file of external data, which tied weights share.
inline constexpr uint64_t kMaxExternalReads = 8;

/// A number of values that a conversion may use up: some to start with, and more for each value
/// that the file holds.
struct Allowance {
  size_t For(size_t values_in_file) const { return base + (per_value * values_in_file); }

  size_t base;
  size_t per_value;
};
/// Those in the constants that it computes.
inline constexpr Allowance kMaxValuesMade = {size_t{1} << 22U, 16};
/// Those in the constants that its nodes read.
inline constexpr Allowance kMaxValuesRead = {size_t{1} << 26U, 1024};

}  // namespace singa::onnx_import
