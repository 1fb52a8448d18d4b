#pragma once

#include <span>

#include "singa-like/core/sparse_rows.h"
#include "singa-like/core/tensor_math.h"

namespace singa::cpu {

/// out[i] = op(x[i], y[i]) with the settings a and b.
template <class T>
using MapKernel = void (*)(const T* x, const T* y, T a, T b, T* out, size_t length);

/// One instruction set's kernels for a single sample. They work on plain arrays and on the caller's
/// thread, and check nothing. `weight` has rows of `width` values. `start` may be null, or `out`.
template <class T>
struct SampleKernelsOf {
  /// out = start + Σ value·weight[index, :]
  void (*sparse_product)(std::span<const Feature> x, const T* weight, size_t width, const T* start,
                         T* out);
  /// out = start + Σ x[i]·weight[i, :]
  void (*dense_product)(std::span<const T> x, const T* weight, size_t width, const T* start,
                        T* out);
  MapKernel<T> (*find_map)(MapOp op);
};

/// The same for int8 weights, whose sums are whole numbers.
struct Int8SampleKernels {
  /// out = start + Σ value·weight[index, :], modulo 2¹⁶. Gives the largest magnitude in `out`.
  int32_t (*accumulate)(std::span<const Feature> x, const int8_t* weight, size_t width,
                        const int16_t* start, int16_t* out);
  /// out = sums·scale + bias, where `bias` may be null.
  void (*widen)(std::span<const int16_t> sums, const float* scale, const float* bias, float* out);
  /// CompactAffine of one row. `scratch` has room for x and 64 more values.
  void (*affine)(std::span<const float> x, const int8_t* weight, const float* scale,
                 const float* bias, int16_t* scratch, std::span<float> out);
};

struct SampleKernels : SampleKernelsOf<float>, SampleKernelsOf<double>, Int8SampleKernels {};

}  // namespace singa::cpu
