#pragma once

#include <vector>

#include "singa-like/core/tensor_math.h"

namespace singa {

/// The tensors in their common type.
std::vector<Tensor> Promoted(std::vector<Tensor> tensors);
/// A tensor or a number as a tensor of this type on this device. A value that an integer type does
/// not hold is an error.
Tensor AsTensor(const Operand& x, DataType type, const std::shared_ptr<Device>& device);
/// x, or for integers its values in float64.
inline Tensor AsReal(const Tensor& x) { return IsFloating(x.data_type()) ? x : x.AsType(kFloat64); }
/// What was computed from AsReal(x), in the type that it has for the user.
inline Tensor AsResultOf(const Tensor& x, const Tensor& y) {
  return IsFloating(x.data_type()) ? y : y.AsType(kFloat32);
}

}  // namespace singa
