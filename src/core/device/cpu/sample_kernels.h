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

struct SampleKernels : SampleKernelsOf<float>, SampleKernelsOf<double> {};

}  // namespace singa::cpu
