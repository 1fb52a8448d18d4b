// Products with packed SparseRows, which are [N, slots] of kFeature. A row's features come first,
// and the slots after them have the index kNoFeature.
#pragma once

#include <span>

#include "singa-like/core/sparse_rows.h"

namespace singa {

inline constexpr int32_t kNoFeature = -1;

inline bool IsSparse(const Tensor& x) { return x.data_type() == kFeature; }

/// Rejects an index that is not among `inputs`.
void RequireIndices(std::span<const Feature> features, size_t inputs);
/// The same for each row, if they are on the host.
void RequireIndices(const Tensor& rows, size_t inputs);

/// y[n, :] = start + Σ value·weight[index, :] over row n. `start` is [outputs], [N, outputs] or
/// empty. Off the host an index outside the weight gives NaN in place of an error. An int8 weight
/// gives float32.
Tensor SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start);
/// dweight[index, :] = Σ value·dy[n, :], summed in the order of the rows; [inputs, outputs].
Tensor SparseWeightGradient(const Tensor& rows, const Tensor& dy, size_t inputs);

/// Row n of row-major sparse rows on the host, without its empty slots.
std::span<const Feature> FeaturesOf(const Tensor& rows, size_t n);

}  // namespace singa
