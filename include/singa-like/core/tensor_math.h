// Arithmetic, reductions and products. Operands share a type and a device, and shapes broadcast by
// NumPy's rule. A result belongs to the caller.
#pragma once

#include <concepts>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

/// An element-wise function of x and y, with the settings a and b.
enum class MapOp {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPow,
  kMaximum,  ///< NaN if either is, as kMinimum.
  kMinimum,
  kLess,  ///< Comparisons give 1 or 0.
  kLessEqual,
  kEqual,
  kNotEqual,
  kAxpby,  ///< a·x + b·y
  kAbs,
  kSign,  ///< −1, 0 or 1; NaN passes.
  kSqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kSigmoid,
  kTanh,
  kSwish,  ///< x·sigmoid(x)
  kRelu,   ///< x above 0, else y·x; NaN passes.
  kClip,   ///< x held within [a, b]; NaN passes.
  // Derivatives. x is the gradient of the function's output.
  kReluGradient,     ///< y is the input and a the negative slope.
  kSigmoidGradient,  ///< y is the output.
  kTanhGradient,     ///< y is the output.
  kSwishGradient,    ///< y is the input.
  kClipGradient,     ///< y is the input.
};

/// A tensor, or a number that stands for one.
struct Operand {
  Operand(Tensor value) : tensor(std::move(value)), is_tensor(true) {}  // NOLINT(*-explicit-*)
  Operand(double value) : number(value) {}                              // NOLINT(*-explicit-*)

  Tensor tensor;
  double number = 0;
  bool is_tensor = false;
};

/// op(x, y) for each element. The result lies in memory as the first operand of its shape does.
Tensor Map(MapOp op, const Operand& x, const Operand& y = 0.0, double a = 0, double b = 0);
/// The same into `out`, which may be an operand.
void MapInto(Tensor* out, MapOp op, const Operand& x, const Operand& y = 0.0, double a = 0,
             double b = 0);

template <class T>
concept TensorOrNumber = std::same_as<T, Tensor> || std::is_arithmetic_v<T>;
/// Two operands of which at least one is a Tensor.
template <class X, class Y>
concept Operands =
    TensorOrNumber<X> && TensorOrNumber<Y> && (std::same_as<X, Tensor> || std::same_as<Y, Tensor>);

// clang-format off
template <class X, class Y> requires Operands<X, Y>
Tensor operator+(const X& x, const Y& y) { return Map(MapOp::kAdd, x, y); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator-(const X& x, const Y& y) { return Map(MapOp::kSubtract, x, y); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator*(const X& x, const Y& y) { return Map(MapOp::kMultiply, x, y); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator/(const X& x, const Y& y) { return Map(MapOp::kDivide, x, y); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator<(const X& x, const Y& y) { return Map(MapOp::kLess, x, y); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator<=(const X& x, const Y& y) { return Map(MapOp::kLessEqual, x, y); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator>(const X& x, const Y& y) { return Map(MapOp::kLess, y, x); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator>=(const X& x, const Y& y) { return Map(MapOp::kLessEqual, y, x); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator==(const X& x, const Y& y) { return Map(MapOp::kEqual, x, y); }
template <class X, class Y> requires Operands<X, Y>
Tensor operator!=(const X& x, const Y& y) { return Map(MapOp::kNotEqual, x, y); }
// clang-format on
inline Tensor operator-(const Tensor& x) { return x * -1; }

// These write into x's block, so its copies and views change too.
Tensor& operator+=(Tensor& x, const Operand& y);
Tensor& operator-=(Tensor& x, const Operand& y);
Tensor& operator*=(Tensor& x, const Operand& y);
Tensor& operator/=(Tensor& x, const Operand& y);

inline Tensor Abs(const Tensor& x) { return Map(MapOp::kAbs, x); }
inline Tensor Sign(const Tensor& x) { return Map(MapOp::kSign, x); }
inline Tensor Sqrt(const Tensor& x) { return Map(MapOp::kSqrt, x); }
inline Tensor Square(const Tensor& x) { return x * x; }
inline Tensor Exp(const Tensor& x) { return Map(MapOp::kExp, x); }
inline Tensor Log(const Tensor& x) { return Map(MapOp::kLog, x); }
inline Tensor Sigmoid(const Tensor& x) { return Map(MapOp::kSigmoid, x); }
inline Tensor Tanh(const Tensor& x) { return Map(MapOp::kTanh, x); }
inline Tensor ReLU(const Tensor& x) { return Map(MapOp::kRelu, x); }
inline Tensor Pow(const Operand& x, const Operand& y) { return Map(MapOp::kPow, x, y); }
inline Tensor Maximum(const Operand& x, const Operand& y) { return Map(MapOp::kMaximum, x, y); }
inline Tensor Minimum(const Operand& x, const Operand& y) { return Map(MapOp::kMinimum, x, y); }
inline Tensor Clip(const Tensor& x, double low, double high) {
  return Map(MapOp::kClip, x, 0.0, low, high);
}

/// Sums are taken in float64, in a fixed order. kMax and kMin give NaN where there is one, and
/// kArgMax the position (kInt) of the first NaN or else the first maximum, along one axis.
enum class ReduceOp { kSum, kSumAbs, kSumSquares, kMax, kMin, kArgMax };

/// Reduces over `axes`, which the result lacks; without them, over all.
Tensor Reduce(ReduceOp op, const Tensor& x, const std::vector<size_t>& axes);
Tensor Reduce(ReduceOp op, const Tensor& x);

inline Tensor Sum(const Tensor& x, size_t axis) { return Reduce(ReduceOp::kSum, x, {axis}); }
inline Tensor Max(const Tensor& x, size_t axis) { return Reduce(ReduceOp::kMax, x, {axis}); }
inline Tensor Min(const Tensor& x, size_t axis) { return Reduce(ReduceOp::kMin, x, {axis}); }
inline Tensor ArgMax(const Tensor& x, size_t axis) { return Reduce(ReduceOp::kArgMax, x, {axis}); }
/// The mean along an axis; float32 for integers.
Tensor Average(const Tensor& x, size_t axis);
/// The sum of all elements, on the host.
template <class T = double>
T Sum(const Tensor& x) {
  return static_cast<T>(Reduce(ReduceOp::kSum, x.AsType(kFloat64)).Item());
}

/// The product of a [M, K] and b [K, N] or [K]. Transposed views cost nothing.
Tensor Mult(const Tensor& a, const Tensor& b);
/// c = alpha·a·b + beta·c. With beta 0, c is not read.
void Mult(double alpha, const Tensor& a, const Tensor& b, double beta, Tensor* c);
/// a·b + bias, where `bias` is [N] or empty.
Tensor Affine(const Tensor& a, const Tensor& b, const Tensor& bias);

/// x[rows] along axis 0, for a kInt vector. The host rejects a missing row; a GPU gives NaN for it.
Tensor GatherRows(const Tensor& x, const Tensor& rows);

}  // namespace singa
