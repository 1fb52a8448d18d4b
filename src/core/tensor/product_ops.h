// Matrix products joined with their neighbours' work.
#pragma once

#include "singa-like/core/tensor.h"

namespace singa {

/// ReLU(Affine(a, b, bias)), for a matrix b.
Tensor RectifiedAffine(const Tensor& a, const Tensor& b, const Tensor& bias);

}  // namespace singa
