// The kernels' formulas with a whole tensor for each value, which composes them of core operations.
#pragma once

#include <cmath>

#include "core/device/backend.h"
#include "singa-like/core/tensor_index.h"

namespace singa::composed {

/// A tensor or a number. Of two that are combined, at least one is a tensor.
struct Value : Operand {
  Value() : Operand(0.0) {}
  Value(const Tensor& x) : Operand(x) {}  // NOLINT(*-explicit-*)
  explicit Value(double x) : Operand(x) {}
};

// clang-format off
inline Value operator+(const Value& x, const Value& y) { return Map(MapOp::kAdd, x, y); }
inline Value operator-(const Value& x, const Value& y) { return Map(MapOp::kSubtract, x, y); }
inline Value operator*(const Value& x, const Value& y) { return Map(MapOp::kMultiply, x, y); }
inline Value operator/(const Value& x, const Value& y) { return Map(MapOp::kDivide, x, y); }
inline Tensor operator<(const Value& x, const Value& y) { return Map(MapOp::kLess, x, y); }
inline Tensor operator<=(const Value& x, const Value& y) { return Map(MapOp::kLessEqual, x, y); }
inline Tensor operator==(const Value& x, const Value& y) { return Map(MapOp::kEqual, x, y); }
inline Tensor IsNan(const Value& x) { return x.is_tensor ? Map(MapOp::kNotEqual, x, x) : Tensor(); }
inline Value Abs(const Value& x) { return Map(MapOp::kAbs, x); }
inline Value Sqrt(const Value& x) { return Map(MapOp::kSqrt, x); }
inline Value Exp(const Value& x) { return Map(MapOp::kExp, x); }
inline Value Log(const Value& x) { return Map(MapOp::kLog, x); }
inline Value Log1p(const Value& x) { return Map(MapOp::kLog1p, x); }
inline Value Tanh(const Value& x) { return Map(MapOp::kTanh, x); }
inline Value MulAdd(const Value& x, const Value& y, const Value& z) { return x * y + z; }
// clang-format on
/// An empty `test` is false, as IsNan is of the formulas' constants.
inline Value Where(const Tensor& test, const Value& yes, const Value& no) {
  return test.empty() ? no : singa::Where(test, yes, no);
}

#define SINGA_FORMULA inline
#include "core/device/formulas-inl.h"
#undef SINGA_FORMULA

}  // namespace singa::composed
