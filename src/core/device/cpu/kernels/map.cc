#include <atomic>

#include "core/device/cpu/kernels/targets.h"
#include "core/device/cpu/sample_kernels.h"
#include "core/device/integer_formulas.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/map.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kPiece = 512;

template <MapOp kOp, class T>
void MapPiece(const T* x, const T* y, T a, T b, T* out, size_t length) {
  for (size_t i = 0; i < length; i += kLanes<T>) {
    const size_t n = length - i;
    Store(MapValue<kOp>(Load(x + i, n), Load(y + i, n), Vec<T>(a), Vec<T>(b)), out + i, n);
  }
}

// Returns whether a value overflowed.
template <MapOp kOp>
HWY_FLATTEN bool MapIntegerPiece(const int64_t* x, const int64_t* y, int64_t* out, size_t length) {
  int64_t overflowed = 0;
  for (size_t i = 0; i < length; ++i) {
    const IntegerResult result = IntegerValue(kOp, x[i], y[i]);
    out[i] = result.value;
    overflowed |= result.overflowed ? 1 : 0;
  }
  return overflowed != 0;
}

// Gives pieces of one run of an operand as plain arrays, copying only what is not one already.
template <class T>
class RunReader {
 public:
  /// `values` is null for a number.
  RunReader(const T* values, T number, size_t offset, size_t stride, size_t length)
      : values_(values != nullptr ? values + offset : nullptr), stride_(stride) {
    if (stride == 0)
      std::fill_n(buffer_, std::min(length, kPiece), values != nullptr ? *values_ : number);
  }

  const T* Piece(size_t begin, size_t length) {
    if (stride_ == 1) return values_ + begin;
    for (size_t i = 0; i < length && stride_ > 0; ++i) buffer_[i] = values_[(begin + i) * stride_];
    return buffer_;
  }

 private:
  const T* values_;
  size_t stride_;
  T buffer_[kPiece];
};

// Calls kernel(x, y, out, length) on plain arrays that cover the tensors.
template <class T, class Kernel>
void MapPieces(const Team& team, const Operand& x, const Operand& y, size_t cost, Tensor& out,
               const Kernel& kernel) {
  const StridedWalk walk = StridedWalk::Over(out, x.tensor, y.tensor, {});
  const StridedWalk::Offsets stride = walk.stride[0];
  const auto number = [](const Operand& operand) {
    return std::is_integral_v<T> ? static_cast<T>(operand.integer) : static_cast<T>(operand.number);
  };
  ForEachRun(team, walk, out.Size(), cost,
             [&, xs = In<T>(x.tensor), ys = In<T>(y.tensor), results = Out<T>(out)](
                 StridedWalk::Offsets at, size_t length) {
               RunReader<T> left(xs, number(x), at.x, stride.x, length);
               RunReader<T> right(ys, number(y), at.y, stride.y, length);
               T buffer[kPiece];
               for (size_t i = 0; i < length; i += kPiece) {
                 const size_t n = std::min(kPiece, length - i);
                 T* to = results + at.out + i * stride.out;
                 kernel(left.Piece(i, n), right.Piece(i, n), stride.out == 1 ? to : buffer, n);
                 for (size_t k = 0; k < n && stride.out != 1; ++k) to[k * stride.out] = buffer[k];
               }
             });
}

}  // namespace

template <class T>
MapKernel<T> FindMapKernel(MapOp op) {
  MapKernel<T> kernel = nullptr;
  VisitEnum<kLastMapOp>(op, [&]<MapOp kOp>() { kernel = MapPiece<kOp, T>; });
  return kernel;
}
template MapKernel<float> FindMapKernel(MapOp);
template MapKernel<double> FindMapKernel(MapOp);

void VectorBackend::Map(MapOp op, const Operand& x, const Operand& y, double a, double b,
                        Tensor& out) {
  const bool transcendental = op == MapOp::kPow || (MapOp::kExp <= op && op <= MapOp::kSwish) ||
                              op == MapOp::kLog1p || op == MapOp::kErf || op >= MapOp::kGelu;
  VisitFloating(out.data_type(), [&]<class T>(T) {
    MapPieces<T>(team_, x, y, transcendental ? 4 : 1, out,
                 [=, kernel = FindMapKernel<T>(op)](const T* xs, const T* ys, T* to, size_t n) {
                   kernel(xs, ys, static_cast<T>(a), static_cast<T>(b), to, n);
                 });
  });
}

void VectorBackend::MapIntegers(MapOp op, const Operand& x, const Operand& y, Tensor& out,
                                Tensor& overflowed) {
  decltype(&MapIntegerPiece<MapOp::kAdd>) kernel = nullptr;
  VisitEnum<kLastMapOp>(op, [&]<MapOp kOp>() {
    if constexpr (HasIntegerForm(kOp)) kernel = MapIntegerPiece<kOp>;
  });
  std::atomic<bool> any = false;
  MapPieces<int64_t>(team_, x, y, 2, out,
                     [&](const int64_t* xs, const int64_t* ys, int64_t* to, size_t n) {
                       if (kernel(xs, ys, to, n)) any = true;
                     });
  if (any) *Out<bool>(overflowed) = true;
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
