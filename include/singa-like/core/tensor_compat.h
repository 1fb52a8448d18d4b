// SINGA's remaining names for tensor operations, on top of tensor_math.h.
//
// A form with `out` writes into that tensor's block, which may be an operand's. An empty `out`
// becomes the result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "singa-like/core/nn_ops.h"
#include "singa-like/core/platform.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace internal {

/// Stands for Platform::GetDefaultDevice(), without creating that device before main.
struct DefaultDevice {
  operator const std::shared_ptr<Device>&() const {  // NOLINT(*-explicit-*)
    return Platform::GetDefaultDevice();
  }
  Device* operator->() const { return Platform::GetDefaultDevice().get(); }
  bool operator==(const std::shared_ptr<Device>& device) const {
    return device == Platform::GetDefaultDevice();
  }
};

void Store(const Tensor& result, Tensor* out);
void Store(MapOp op, const Operand& x, const Operand& y, Tensor* out);

}  // namespace internal

inline constexpr internal::DefaultDevice defaultDevice;

/// For Tensor::Repeat: the tensor is flattened first.
inline constexpr int Noaxis = 9999;

/// What Tensor::block gives, in the place of SINGA's pointer to a Block.
class TensorMemory {
 public:
  explicit TensorMemory(Tensor tensor) : tensor_(std::move(tensor)) {}

  const TensorMemory* operator->() const { return this; }
  bool operator==(const TensorMemory& other) const {
    return tensor_.SharesMemoryWith(other.tensor_);
  }
  bool operator==(std::nullptr_t) const { return tensor_.empty(); }

  /// The elements in the device's memory. Throws unless they are row-major.
  const void* data() const { return RowMajor().address(); }
  void* mutable_data() const { return RowMajor().mutable_address(); }
  /// In bytes.
  size_t size() const { return tensor_.MemSize(); }
  bool initialized() const { return !tensor_.empty(); }

 private:
  Tensor RowMajor() const;

  Tensor tensor_;
};

inline Tensor Resize(Tensor x, const Shape& shape) { return x.Resize(shape); }

// Element by element.

// clang-format off
inline void Add(const Operand& x, const Operand& y, Tensor* out) { internal::Store(MapOp::kAdd, x, y, out); }
inline void Sub(const Operand& x, const Operand& y, Tensor* out) { internal::Store(MapOp::kSubtract, x, y, out); }
inline void EltwiseMult(const Operand& x, const Operand& y, Tensor* out) { internal::Store(MapOp::kMultiply, x, y, out); }
inline void Div(const Operand& x, const Operand& y, Tensor* out) { internal::Store(MapOp::kDivide, x, y, out); }
inline void Pow(const Operand& x, const Operand& y, Tensor* out) { internal::Store(MapOp::kPow, x, y, out); }
inline void LT(const Operand& x, const Operand& y, Tensor* out) { internal::Store(MapOp::kLess, x, y, out); }
inline void LE(const Operand& x, const Operand& y, Tensor* out) { internal::Store(MapOp::kLessEqual, x, y, out); }
inline void GT(const Operand& x, const Operand& y, Tensor* out) { LT(y, x, out); }
inline void GE(const Operand& x, const Operand& y, Tensor* out) { LE(y, x, out); }
inline void EQ(const Operand& x, const Operand& y, Tensor* out) { internal::Store(MapOp::kEqual, x, y, out); }
// clang-format on
inline Tensor Div(double x, const Tensor& y) { return x / y; }

/// out += alpha·x. `alpha` is a number, or a tensor with one element.
void Axpy(const Operand& alpha, const Tensor& x, Tensor* out);

/// dy where x is above 0, else 0.
inline Tensor ReLUBackward(const Tensor& dy, const Tensor& x) {
  return Map(MapOp::kReluGradient, dy, x);
}
inline void ReLUBackward(const Tensor& dy, const Tensor& x, Tensor* out) {
  internal::Store(MapOp::kReluGradient, dy, x, out);
}

Tensor Floor(const Tensor& x);
Tensor Ceil(const Tensor& x);
Tensor Round(const Tensor& x);     ///< Halves go away from 0.
Tensor RoundE(const Tensor& x);    ///< Halves go to the even neighbour.
Tensor SoftPlus(const Tensor& x);  ///< log(1 + exp(x))
Tensor SoftSign(const Tensor& x);  ///< x/(1 + |x|)
/// A row-major copy.
Tensor Transform(const Tensor& x);

Tensor Cos(const Tensor& x);
Tensor Sin(const Tensor& x);
Tensor Tan(const Tensor& x);
Tensor Acos(const Tensor& x);
Tensor Asin(const Tensor& x);
Tensor Atan(const Tensor& x);
Tensor Cosh(const Tensor& x);
Tensor Sinh(const Tensor& x);
Tensor Acosh(const Tensor& x);
Tensor Asinh(const Tensor& x);
Tensor Atanh(const Tensor& x);

// Every function f(x) of one tensor is also f(x, &out).
#define SINGA_WITH_OUT(f) \
  inline void f(const Tensor& x, Tensor* out) { internal::Store(f(x), out); }
// clang-format off
SINGA_WITH_OUT(Abs)      SINGA_WITH_OUT(Sign)     SINGA_WITH_OUT(Sqrt)      SINGA_WITH_OUT(Square)
SINGA_WITH_OUT(Exp)      SINGA_WITH_OUT(Log)      SINGA_WITH_OUT(Sigmoid)   SINGA_WITH_OUT(ReLU)
SINGA_WITH_OUT(Floor)    SINGA_WITH_OUT(Ceil)     SINGA_WITH_OUT(Round)     SINGA_WITH_OUT(RoundE)
SINGA_WITH_OUT(SoftPlus) SINGA_WITH_OUT(SoftSign) SINGA_WITH_OUT(Transform) SINGA_WITH_OUT(SoftMax)
SINGA_WITH_OUT(Cos)      SINGA_WITH_OUT(Cosh)     SINGA_WITH_OUT(Acos)      SINGA_WITH_OUT(Acosh)
SINGA_WITH_OUT(Sin)      SINGA_WITH_OUT(Sinh)     SINGA_WITH_OUT(Asin)      SINGA_WITH_OUT(Asinh)
SINGA_WITH_OUT(Tan)      SINGA_WITH_OUT(Tanh)     SINGA_WITH_OUT(Atan)      SINGA_WITH_OUT(Atanh)
#undef SINGA_WITH_OUT

// Matrices. These combine each row, or each column, of m with the vector v, in place.

void AddRow(const Tensor& v, Tensor* m);
// clang-format on
void SubRow(const Tensor& v, Tensor* m);
void MultRow(const Tensor& v, Tensor* m);
void DivRow(const Tensor& v, Tensor* m);
void AddColumn(const Tensor& v, Tensor* m);
void SubColumn(const Tensor& v, Tensor* m);
void MultColumn(const Tensor& v, Tensor* m);
void DivColumn(const Tensor& v, Tensor* m);
/// Each row, or column, r becomes alpha·v + beta·r.
void AddRow(double alpha, double beta, const Tensor& v, Tensor* m);
void AddColumn(double alpha, double beta, const Tensor& v, Tensor* m);

/// The sum of the rows, which is a row, and that of the columns.
inline void SumRows(const Tensor& m, Tensor* out) { internal::Store(Sum(m, 0), out); }
inline void SumColumns(const Tensor& m, Tensor* out) { internal::Store(Sum(m, 1), out); }
/// The sum of all elements, as [1] on x's device.
inline Tensor SumAll(const Tensor& x) { return Reshape(Reduce(ReduceOp::kSum, x), {1}); }
/// The largest value in each row.
inline Tensor RowMax(const Tensor& m) { return Max(m, 1); }
inline void Mult(const Tensor& a, const Tensor& b, Tensor* out) {
  internal::Store(Mult(a, b), out);
}

/// Softmax over all axes from `axis` on together. A negative axis counts from the end.
Tensor SoftMax(const Tensor& x, int axis);
inline void SoftMax(const Tensor& x, Tensor* out, int axis) {
  internal::Store(SoftMax(x, axis), out);
}
/// The gradient of its input, from its output y.
Tensor SoftMaxBackward(const Tensor& dy, int axis, const Tensor& y);

// Cutting and joining. Slice gives a view of [begin, end), and the others row-major copies.

inline Tensor SliceColumns(const Tensor& m, size_t begin, size_t end) {
  return SliceOn(m, begin, end, 1);
}
inline Tensor CopyRows(const Tensor& x, size_t begin, size_t end) {
  return Transform(SliceRows(x, begin, end));
}
inline Tensor CopyColumns(const Tensor& m, size_t begin, size_t end) {
  return Transform(SliceColumns(m, begin, end));
}
/// A negative axis counts from the end.
Tensor ConcatOn(const std::vector<Tensor>& parts, int axis);
inline Tensor ConcatRows(const std::vector<Tensor>& parts) { return ConcatOn(parts, 0); }
inline Tensor ConcatColumns(const std::vector<Tensor>& parts) { return ConcatOn(parts, 1); }
inline Tensor ConcatenateRows(const std::vector<Tensor>& parts) { return ConcatRows(parts); }
inline Tensor ConcatenateColumns(const std::vector<Tensor>& parts) { return ConcatColumns(parts); }

// Random fills without a RandomKey. The values depend on the seed, which starts as 0, and on the
// number of these calls in the process since it was set. A Module that is in no net takes its
// seed from here too; nets and other layers do not.

void SetRandSeed(uint64_t seed);
void Uniform(double low, double high, Tensor* out);
void Gaussian(double mean, double deviation, Tensor* out);
/// 1 with probability p, else 0.
void Bernoulli(double p, Tensor* out);

}  // namespace singa
