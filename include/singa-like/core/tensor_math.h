// Arithmetic, reductions and products. Operands share a device, and shapes broadcast by NumPy's
// rule. They share a type too, unless a comment says that they are promoted: then the widest
// floating type among the tensors wins, and a number never widens one. A result belongs to the
// caller. All of these can be differentiated, to any order.
//
// Arithmetic on integers is exact. An int32 or uint8 that overflows saturates, and an int64 that
// does is an error.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string_view>
#include <utility>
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
  kLog1p,
  kRsqrt,
  kErf,
  kFloor,
  kRound,        ///< Halves go to the even neighbour.
  kFloorDivide,  ///< Python's // and %.
  kRemainder,
  kGelu,              ///< x·Φ(x), with the normal distribution's Φ.
  kTanhGelu,          ///< The same with Φ approximated by tanh.
  kGeluGradient,      ///< x is the gradient of the output, and y is the input.
  kTanhGeluGradient,  ///< Likewise.
  kHardSwish,         ///< x·clip(x/6 + ½, 0, 1)
  kHardSigmoid,       ///< clip(a·x + b, 0, 1)
  kElu,               ///< b·x above 0, else a·(exp(x) − 1)
  kSoftplus,          ///< log(1 + exp(x))
  kMish,              ///< x·tanh(softplus(x))
  // The derivatives of those five. x is the gradient of the output, and y is the input.
  kHardSwishGradient,
  kHardSigmoidGradient,
  kEluGradient,
  kSoftplusGradient,
  kMishGradient,
  /// \internal The number of functions.
  kCount,
};

/// "add", "log1p" and so on.
const char* Name(MapOp op);

/// A tensor, or a number that stands for one.
struct Operand {
  Operand(Tensor value) : tensor(std::move(value)), is_tensor(true) {}  // NOLINT(*-explicit-*)
  Operand(double value) : number(value) {}                              // NOLINT(*-explicit-*)
  template <std::integral T>
  Operand(T value)  // NOLINT(*-explicit-*)
      : number(static_cast<double>(value)),
        is_integer(std::in_range<int64_t>(+value)),
        integer(static_cast<int64_t>(value)) {}

  Tensor tensor;
  double number = 0;
  bool is_tensor = false;
  /// \internal Whether the number was given as an integer.
  bool is_integer = false;
  /// \internal That integer's exact value.
  int64_t integer = 0;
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
inline Tensor Log1p(const Tensor& x) { return Map(MapOp::kLog1p, x); }
inline Tensor Rsqrt(const Tensor& x) { return Map(MapOp::kRsqrt, x); }
inline Tensor Erf(const Tensor& x) { return Map(MapOp::kErf, x); }
inline Tensor Sigmoid(const Tensor& x) { return Map(MapOp::kSigmoid, x); }
inline Tensor Tanh(const Tensor& x) { return Map(MapOp::kTanh, x); }
inline Tensor ReLU(const Tensor& x) { return Map(MapOp::kRelu, x); }
inline Tensor Pow(const Operand& x, const Operand& y) { return Map(MapOp::kPow, x, y); }
inline Tensor Maximum(const Operand& x, const Operand& y) { return Map(MapOp::kMaximum, x, y); }
inline Tensor Minimum(const Operand& x, const Operand& y) { return Map(MapOp::kMinimum, x, y); }
inline Tensor Clip(const Tensor& x, double low, double high) {
  return Map(MapOp::kClip, x, 0.0, low, high);
}

/// Holds x within bounds that may be tensors, and are promoted with it.
Tensor Clip(const Tensor& x, const Operand& low, const Operand& high);

// Masks. These comparisons promote their operands, and give kBool.

Tensor Less(const Operand& x, const Operand& y);
Tensor LessEqual(const Operand& x, const Operand& y);
inline Tensor Greater(const Operand& x, const Operand& y) { return Less(y, x); }
inline Tensor GreaterEqual(const Operand& x, const Operand& y) { return LessEqual(y, x); }
Tensor Equal(const Operand& x, const Operand& y);
Tensor NotEqual(const Operand& x, const Operand& y);
/// x as kBool. It may be kBool, or ones and zeros in uint8 or a floating type.
Tensor AsMask(const Tensor& x);
Tensor LogicalAnd(const Tensor& x, const Tensor& y);
Tensor LogicalOr(const Tensor& x, const Tensor& y);
Tensor LogicalXor(const Tensor& x, const Tensor& y);
Tensor LogicalNot(const Tensor& x);
/// x where `condition` is not 0, and y elsewhere. x and y are promoted.
Tensor Where(const Tensor& condition, const Operand& x, const Operand& y);

/// One axis or several. A negative one counts from the end.
class Axes {
 public:
  /// All of them.
  Axes() = default;
  // NOLINTBEGIN(*-explicit-*)
  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  Axes(T axis) : Axes({static_cast<int64_t>(axis)}) {}
  template <std::integral T>
  Axes(std::initializer_list<T> axes) : axes_(axes.begin(), axes.end()), all_(false) {}
  template <std::integral T>
  Axes(const std::vector<T>& axes) : axes_(axes.begin(), axes.end()), all_(false) {}
  // NOLINTEND(*-explicit-*)

  bool all() const { return all_; }
  /// How many were named.
  size_t size() const { return axes_.size(); }
  /// Counted from 0, in a tensor of this rank. Throws for one that is missing or named twice.
  std::vector<size_t> In(size_t rank) const;

 private:
  std::vector<int64_t> axes_;
  bool all_ = true;
};

/// As an argument: the result keeps each reduced axis, with the size 1.
inline constexpr bool kKeepAxes = true;

/// Sums are taken in float64, in a fixed order. kMax and kMin give NaN where there is one, and
/// kArgMax the position (kInt) of the first NaN or else the first maximum, along one axis. Sums of
/// integers are exact, and are int32, or int64 for int64 and kBool; an overflow is an error.
enum class ReduceOp { kSum, kSumAbs, kSumSquares, kMax, kMin, kArgMax };

/// Reduces over `axes`, which the result lacks; without them, over all.
Tensor Reduce(ReduceOp op, const Tensor& x, const std::vector<size_t>& axes);
Tensor Reduce(ReduceOp op, const Tensor& x);

Tensor Sum(const Tensor& x, const Axes& axes, bool keep = false);
/// Equal extremes share the gradient evenly.
Tensor Max(const Tensor& x, const Axes& axes = {}, bool keep = false);
Tensor Min(const Tensor& x, const Axes& axes = {}, bool keep = false);
/// Along one axis, or among all elements.
Tensor ArgMax(const Tensor& x, const Axes& axis = {}, bool keep = false);
Tensor ArgMin(const Tensor& x, const Axes& axis = {}, bool keep = false);
Tensor Prod(const Tensor& x, const Axes& axes = {}, bool keep = false);
/// Whether any, or every, element is not 0, as kBool.
Tensor Any(const Tensor& x, const Axes& axes = {}, bool keep = false);
Tensor All(const Tensor& x, const Axes& axes = {}, bool keep = false);
// These give float32 for integers.
Tensor Mean(const Tensor& x, const Axes& axes = {}, bool keep = false);
/// Σ(x − mean)²/(n − correction), and its square root.
Tensor Var(const Tensor& x, const Axes& axes = {}, bool keep = false, double correction = 1);
Tensor Std(const Tensor& x, const Axes& axes = {}, bool keep = false, double correction = 1);
Tensor LogSumExp(const Tensor& x, const Axes& axes = {}, bool keep = false);
/// (Σ|x|^p)^(1/p), for a p above 0, which may be infinite. Its gradient at 0 is 0.
Tensor Norm(const Tensor& x, double p = 2, const Axes& axes = {}, bool keep = false);
/// The running sums along an axis; int64 for integers.
Tensor CumSum(const Tensor& x, int64_t axis);
/// The sum over the axes along which a tensor of `shape` would be broadcast to x's.
Tensor SumTo(const Tensor& x, const Shape& shape);
/// The mean along an axis; float32 for integers.
Tensor Average(const Tensor& x, size_t axis);
namespace internal {
void RequireUntrackedSum(const Tensor& x);
}
/// The sum of all elements, on the host. For one that can be differentiated, use Sum(x, {}).
template <class T = double>
T Sum(const Tensor& x) {
  internal::RequireUntrackedSum(x);
  if constexpr (std::is_same_v<T, int64_t>) {
    if (x.data_type() == kInt64) return Reduce(ReduceOp::kSum, x).ToVector<T>()[0];
  }
  return static_cast<T>(Reduce(ReduceOp::kSum, x.Detach().AsType(kFloat64)).Item());
}

/// The product of a [M, K] and b [K, N] or [K]. Transposed views cost nothing.
Tensor Mult(const Tensor& a, const Tensor& b);
/// c = alpha·a·b + beta·c. With beta 0, c is not read.
void Mult(double alpha, const Tensor& a, const Tensor& b, double beta, Tensor* c);
/// a·b + bias, where `bias` is [N] or empty.
Tensor Affine(const Tensor& a, const Tensor& b, const Tensor& bias);

/// NumPy's matmul: the product over the last two axes, with the others broadcast. The operands are
/// promoted, and integers are multiplied exactly.
Tensor MatMul(const Tensor& a, const Tensor& b);
/// A sum of products in Einstein's notation, such as "bhqd,bhkd->bhqk" or "...ii->...i". The
/// operands are promoted, and multiplied from left to right.
Tensor Einsum(std::string_view equation, const std::vector<Tensor>& operands);

/// x[rows] along axis 0, for a kInt vector. The host rejects a missing row; a GPU gives NaN for it.
Tensor GatherRows(const Tensor& x, const Tensor& rows);

}  // namespace singa
