// Operands of different types, as Python's operators take them. The widest floating type among the
// tensors wins, and a number never widens one.
#pragma once

#include <vector>

#include "singa-like/core/tensor_math.h"

namespace singa {

/// The type that holds all of the operands' values.
DataType CommonType(const std::vector<Operand>& operands);
/// Map for operands of any types. Integers give int32 where the result is whole (int64 if one is),
/// and float32 otherwise, as comparisons do. An integer that overflows is an error.
Tensor MapPromoted(MapOp op, const Operand& x, const Operand& y = 0);
/// x = MapPromoted(op, x, y), in x's memory. The result must fit x's shape and kind of type.
void MapPromotedInPlace(MapOp op, Tensor* x, const Operand& y);
/// AsType, but a value that does not fit an integer type is an error.
Tensor AsTypeChecked(const Tensor& x, DataType type);

/// The tensors in their common type.
std::vector<Tensor> Promoted(std::vector<Tensor> tensors);
/// A tensor or a number as a tensor of this type on this device. A value that an integer type does
/// not hold is an error.
Tensor AsTensor(const Operand& x, DataType type, const std::shared_ptr<Device>& device);
/// x, or for integers its values in float64.
inline Tensor AsReal(const Tensor& x) { return IsFloating(x.data_type()) ? x : x.AsType(kFloat64); }
/// y, which was computed from x, in x's type if that is floating and otherwise in float32.
inline Tensor AsResultOf(const Tensor& x, const Tensor& y) {
  return y.AsType(IsFloating(x.data_type()) ? x.data_type() : kFloat32);
}

}  // namespace singa
