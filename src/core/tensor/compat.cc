#include <algorithm>
#include <cmath>
#include <functional>
#include <mutex>

#include "core/tensor/dispatch.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_compat.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

// m ← op(m, v), where v runs along `axis` and is repeated along the other.
void CombineLines(MapOp op, size_t axis, const Tensor& v, Tensor* m, double a = 0, double b = 0) {
  const char* const line = axis == 1 ? "row" : "column";
  Require(m != nullptr, "the matrix whose {}s are to change is null", line);
  Require(m->nDim() == 2 && v.Size() == m->shape(axis),
          "expected a matrix and a vector as long as its {}s, got {} and {}", line, m->shape(),
          v.shape());
  Shape shape = {1, 1};
  shape[axis] = v.Size();
  MapInto(m, op, *m, Reshape(v, shape), a, b);
}

// x as a matrix whose rows hold the axes from `axis` on.
Tensor FoldedAt(int axis, const Tensor& x) {
  const auto cut = x.shape().begin() + static_cast<ptrdiff_t>(AxisIn(axis, x.nDim()));
  return Reshape(x, {Product(Shape(x.shape().begin(), cut)), Product(Shape(cut, x.shape().end()))});
}

class KeySequence {
 public:
  static KeySequence& Get() {
    static KeySequence sequence;
    return sequence;
  }
  void Restart(uint64_t seed) {
    const std::scoped_lock lock(mutex_);
    seed_ = seed;
    calls_ = 0;
  }
  RandomKey Next() {
    const std::scoped_lock lock(mutex_);
    const uint64_t call = calls_++;
    // The complement keeps these apart from the keys of layers, whose seeds are small numbers too.
    return {.seed = ~seed_ ^ (call >> 32 << 32), .stream = static_cast<uint32_t>(call)};
  }

 private:
  std::mutex mutex_;
  uint64_t seed_ = 0;
  uint64_t calls_ = 0;
};

double TotalOf(ReduceOp op, const Tensor& x) {
  Require(x.Size() > 0, "a tensor without elements has no mean norm");
  return Reduce(op, x.Detach().AsType(kFloat64)).Item();
}

}  // namespace

Tensor TensorMemory::RowMajor() const {
  Require(!IsTracked(tensor_),
          "block: no gradient would flow through a pointer; detach the tensor (Detach)");
  Require(tensor_.is_contiguous(), "block: the tensor is not row-major; call Contiguous() first");
  return tensor_;
}

TensorMemory Tensor::block() const { return TensorMemory(*this); }

bool Tensor::transpose() const {
  Strides steps = strides_;
  std::erase(steps, 0);
  return !std::ranges::is_sorted(steps, std::greater());
}

float Tensor::L1() const { return static_cast<float>(TotalOf(ReduceOp::kSumAbs, *this) / size_); }

float Tensor::L2() const {
  return static_cast<float>(std::sqrt(TotalOf(ReduceOp::kSumSquares, *this)) / size_);
}

Tensor& Tensor::Resize(const Shape& shape) {
  if (!empty() && Product(shape) == size_) return Reshape(shape);
  return *this = Tensor(shape, device(), type_);
}

Tensor& Tensor::Transpose() { return *this = singa::Transpose(*this); }

Tensor& Tensor::Transpose(const std::vector<size_t>& axes) {
  return *this = singa::Transpose(*this, axes);
}

Tensor& Tensor::T() {
  Require(nDim() == 2, "T: expected a matrix, got {}; use Transpose", shape_);
  return Transpose();
}

Tensor& Tensor::Broadcast(const Shape& shape) {
  return *this = singa::Broadcast(*this, BroadcastShape(shape_, shape));
}

Tensor Tensor::Repeat(const std::vector<size_t>& repeats, int axis,
                      const std::shared_ptr<Device>& device) const {
  if (axis == Noaxis) return Reshape({size_}).Repeat(repeats, 0, device);
  const size_t length = shape_[AxisIn(axis, nDim())];
  Require(repeats.size() == 1 || repeats.size() == length,
          "Repeat: expected one count, or {} for axis {} of {}, got {}", length, axis, shape_,
          repeats.size());
  std::vector<int64_t> places;
  for (size_t i = 0; i < length; ++i) {
    const size_t count = repeats[repeats.size() == 1 ? 0 : i];
    Require(count <= INT32_MAX, "Repeat: the count {} is too large", count);
    places.insert(places.end(), count, static_cast<int64_t>(i));
  }
  const Tensor result = IndexSelect(*this, axis, From({places.size()}, places));
  return singa::Contiguous(device ? result.To(device) : result);
}

void internal::Store(const Tensor& result, Tensor* out) {
  Require(out != nullptr, "the tensor for the result is null");
  if (out->empty()) {
    *out = result;
    return;
  }
  const auto squeezed = [](Shape shape) { return std::erase(shape, 1), shape; };
  Require(squeezed(out->shape()) == squeezed(result.shape()),
          "the result has the shape {}, but the tensor for it {}", result.shape(), out->shape());
  out->CopyData(result);
}

void internal::Store(MapOp op, const Operand& x, const Operand& y, Tensor* out) {
  out == nullptr || out->empty() ? Store(Map(op, x, y), out) : MapInto(out, op, x, y);
}

void Axpy(const Operand& alpha, const Tensor& x, Tensor* out) {
  RequireWritable("Axpy", out);
  if (!alpha.is_tensor) return MapInto(out, MapOp::kAxpby, x, *out, alpha.number, 1);
  Require(alpha.tensor.Size() == 1, "Axpy: alpha must have one element, got {}",
          alpha.tensor.shape());
  *out += x * Reshape(alpha.tensor, {});
}

Tensor RoundE(const Tensor& x) { return Map(MapOp::kRound, x); }
Tensor Floor(const Tensor& x) { return Map(MapOp::kFloor, x); }
Tensor Ceil(const Tensor& x) { return IsFloating(x.data_type()) ? -Floor(-x) : x.Clone(); }

Tensor Round(const Tensor& x) {
  const Tensor nearest = RoundE(x);
  return nearest + Sign(x) * ((x - nearest) * Sign(x) == 0.5);
}

Tensor SoftPlus(const Tensor& x) { return Map(MapOp::kSoftplus, x); }
Tensor SoftSign(const Tensor& x) { return x / (1 + Abs(x)); }

Tensor Transform(const Tensor& x) { return x.is_contiguous() ? x.Clone() : Contiguous(x); }

Tensor Cos(const Tensor& x) { return Map(MapOp::kCos, x); }
Tensor Sin(const Tensor& x) { return Map(MapOp::kSin, x); }
Tensor Tan(const Tensor& x) { return Map(MapOp::kTan, x); }
Tensor Acos(const Tensor& x) { return Map(MapOp::kAcos, x); }
Tensor Asin(const Tensor& x) { return Map(MapOp::kAsin, x); }
Tensor Atan(const Tensor& x) { return Map(MapOp::kAtan, x); }
Tensor Cosh(const Tensor& x) { return Map(MapOp::kCosh, x); }
Tensor Sinh(const Tensor& x) { return Map(MapOp::kSinh, x); }
Tensor Acosh(const Tensor& x) { return Map(MapOp::kAcosh, x); }
Tensor Asinh(const Tensor& x) { return Map(MapOp::kAsinh, x); }
Tensor Atanh(const Tensor& x) { return Map(MapOp::kAtanh, x); }

void AddRow(const Tensor& v, Tensor* m) { CombineLines(MapOp::kAdd, 1, v, m); }
void SubRow(const Tensor& v, Tensor* m) { CombineLines(MapOp::kSubtract, 1, v, m); }
void MultRow(const Tensor& v, Tensor* m) { CombineLines(MapOp::kMultiply, 1, v, m); }
void DivRow(const Tensor& v, Tensor* m) { CombineLines(MapOp::kDivide, 1, v, m); }
void AddColumn(const Tensor& v, Tensor* m) { CombineLines(MapOp::kAdd, 0, v, m); }
void SubColumn(const Tensor& v, Tensor* m) { CombineLines(MapOp::kSubtract, 0, v, m); }
void MultColumn(const Tensor& v, Tensor* m) { CombineLines(MapOp::kMultiply, 0, v, m); }
void DivColumn(const Tensor& v, Tensor* m) { CombineLines(MapOp::kDivide, 0, v, m); }

void AddRow(double alpha, double beta, const Tensor& v, Tensor* m) {
  CombineLines(MapOp::kAxpby, 1, v, m, beta, alpha);
}
void AddColumn(double alpha, double beta, const Tensor& v, Tensor* m) {
  CombineLines(MapOp::kAxpby, 0, v, m, beta, alpha);
}

Tensor SoftMax(const Tensor& x, int axis) { return Reshape(SoftMax(FoldedAt(axis, x)), x.shape()); }

Tensor SoftMaxBackward(const Tensor& dy, int axis, const Tensor& y) {
  RequireShape("SoftMaxBackward", {"dy", dy}, y.shape());
  return Reshape(SoftMaxGradient(FoldedAt(axis, y), FoldedAt(axis, dy)), y.shape());
}

RandomKey internal::NextGlobalKey() {
  Require(!InReplayedWork(),
          "a recorded step would draw the same random values every time; pass the layer's "
          "NextRandomKey(), or drop its trait recordable");
  return KeySequence::Get().Next();
}

void SetRandSeed(uint64_t seed) { KeySequence::Get().Restart(seed); }

void Uniform(double low, double high, Tensor* out) {
  Uniform(low, high, out, internal::NextGlobalKey());
}

void Gaussian(double mean, double deviation, Tensor* out) {
  Gaussian(mean, deviation, out, internal::NextGlobalKey());
}

void Bernoulli(double p, Tensor* out) {
  RequireWritable("Bernoulli", out);
  out->CopyData(BernoulliLike(*out, p, internal::NextGlobalKey()));
}

}  // namespace singa
