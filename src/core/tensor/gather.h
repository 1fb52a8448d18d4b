// The two operations behind all indexing by tensors. They work on [outer, length, inner], with
// int64 indices that broadcast to [outer, count, inner] and are known to be valid.
#pragma once

#include "singa-like/core/tensor.h"

namespace singa {

/// `indices` as int64 on x's device, each from 0 to length − 1. Throws an IndexError.
Tensor ValidIndices(const Tensor& indices, size_t length, const Tensor& x);

/// y[o, j, i] = x[o, indices[o, j, i], i]
Tensor GatherMiddle(const Tensor& x, const Tensor& indices);
/// A copy of x to which values[o, j, i] is written, or added, at [o, indices[o, j, i], i].
Tensor ScatterMiddle(const Tensor& x, const Tensor& indices, const Tensor& values, bool add);

/// IndexSelect, for valid indices.
Tensor TakeAlong(const Tensor& x, size_t axis, const Tensor& indices);

}  // namespace singa
