// Inference with weights in int8, or in 16 bits. None of these has a derivative.
#pragma once

#include "core/device/filter_bank.h"
#include "core/device/int8_types.h"
#include "core/element_types.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

/// Whether a weight is held in int8 or in 16 bits.
inline bool IsCompact(const Tensor& weight) { return !IsComputing(weight.data_type()); }

/// Rejects a tensor that is not on the CPU.
void RequireInt8Device(const Tensor& x);

/// weight ≈ values·scale, with one scale for each index of the first axis.
struct Int8Weight {
  /// In float32.
  Tensor Widened() const;

  Tensor values, scale;
};
/// With `for_bytes`, the values are such as ConvolveInt8 takes.
Int8Weight QuantizeWeight(const Tensor& weight, bool for_bytes);

/// For each filter of a weight [K, C, height, width], the largest magnitude of the sum of two
/// weights that a kernel may take together. Without VNNI, x86 adds two products of a byte and a
/// weight in 16 bits, which is exact as long as this is at most 128.
Tensor LargestPairSums(const Tensor& weight);

/// Σ (byte − zero)·weight, exactly, and then the epilogue. x is bytes, or float32 that is first
/// rounded to them. The result is float32 or kUChar.
Tensor ConvolveInt8(const ConvolutionSpec& spec, const Tensor& x, ByteScale input,
                    const FilterBank& filters, const Int8Epilogue& epilogue, DataType type);

/// Max pooling of bytes.
Tensor PoolBytes(const PoolingSpec& spec, const Tensor& x);

/// x·weight·scale + bias, for float32 rows x along the last axis and a compact weight [inputs,
/// outputs], which is best column-major. Only int8 has a scale. It rounds each row of x to whole
/// numbers of up to 16 bits, with a step of the row's own, and sums exactly.
Tensor CompactAffine(const Tensor& x, const Tensor& weight, const Tensor& scale,
                     const Tensor& bias);

/// The largest of those whole numbers, for rows of this length.
inline float RowLimit(size_t depth) {
  const size_t limit = std::min<size_t>(INT16_MAX, INT32_MAX / (128 * depth));
  return static_cast<float>(limit);
}

}  // namespace singa
