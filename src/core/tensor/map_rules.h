#pragma once

#include "singa-like/core/autograd.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

/// Ends the operation that has computed z = op(x, y).
Tensor WithMapDerivative(Operation& operation, MapOp op, const Operand& x, const Operand& y,
                         double a, double b, Tensor z);

}  // namespace singa
