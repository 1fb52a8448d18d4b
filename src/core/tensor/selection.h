// Reading and replacing a part of a tensor. Each is the other's derivative, so slices, diagonals
// and padding need none of their own.
#pragma once

#include <functional>

#include "singa-like/core/tensor.h"

namespace singa {

/// Gives a view of distinct elements of any tensor that has one certain shape.
using Selector = std::function<Tensor(const Tensor&)>;

/// select(x), with a derivative.
Tensor Selected(const char* op, const Tensor& x, const Selector& select);
/// A copy of x whose selected part is `values`, which have that part's shape.
Tensor Replaced(const char* op, const Tensor& x, const Selector& select, const Tensor& values);

}  // namespace singa
