// Questions about how a tensor lies in memory.
#pragma once

#include <array>
#include <initializer_list>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

/// The axes from outermost to innermost. A broadcast tensor counts as row-major.
std::vector<size_t> MemoryOrder(const Tensor& x);
/// The same in the first nDim() entries, without allocating.
using AxisOrder = std::array<size_t, kMaxRank>;
AxisOrder OrderInMemory(const Tensor& x);
/// The strides of an element-wise result: those of the first operand that has its shape and is not
/// broadcast. Empty stands for row-major.
Strides StridesLike(const Shape& shape, std::initializer_list<const Tensor*> operands);
/// The strides without gaps that keep x's order.
Strides DenseStrides(const Tensor& x);
/// Whether its elements fill a range of memory, each once.
bool IsDense(const Tensor& x);
/// Whether several of its elements have one address.
bool IsBroadcast(const Tensor& x);
/// x, or a copy of it where writing `out` element by element could change what is still to be read.
Tensor SafeToRead(const Tensor& x, const Tensor& out);

}  // namespace singa
