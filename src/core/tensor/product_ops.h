// Matrix products joined with their neighbours' work.
#pragma once

#include "singa-like/core/tensor.h"

namespace singa {

/// ReLU(Affine(a, b, bias)), for a matrix b.
Tensor RectifiedAffine(const Tensor& a, const Tensor& b, const Tensor& bias);

/// Affine for each row along the last axis of a, as one recorded operation.
Tensor AffineOfRows(const Tensor& a, const Tensor& b, const Tensor& bias);

/// aᵀ·dc, the gradient of b in c = a·b. It is row-major, or column-major for a `transposed` b, so
/// that an optimizer need not copy it.
Tensor GradientOfRight(const Tensor& a, const Tensor& dc, bool transposed);
inline bool IsColumnMajor(const Tensor& m) {
  return m.nDim() == 2 && m.stride()[0] < m.stride()[1];
}

}  // namespace singa
