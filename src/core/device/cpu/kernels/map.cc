#include "core/device/cpu/kernels/targets.h"
#include "core/device/cpu/sample_kernels.h"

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

// Gives pieces of one run of an operand as plain arrays, copying only what is not one already.
template <class T>
class RunReader {
 public:
  RunReader(const Operand& x, size_t offset, size_t stride, size_t length)
      : values_(x.is_tensor ? In<T>(x.tensor) + offset : nullptr), stride_(stride) {
    if (stride > 0) return;
    std::fill_n(buffer_, std::min(length, kPiece),
                x.is_tensor ? *values_ : static_cast<T>(x.number));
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
  const StridedWalk walk = StridedWalk::Over(out, x.tensor, y.tensor);
  const StridedWalk::Offsets stride = walk.stride[0];
  VisitFloating(out.data_type(), [&]<class T>(T) {
    const MapKernel<T> kernel = FindMapKernel<T>(op);
    T* results = Out<T>(out);
    ForEachRun(team_, walk, out.Size(), [&](StridedWalk::Offsets at, size_t length) {
      RunReader<T> left(x, at.x, stride.x, length);
      RunReader<T> right(y, at.y, stride.y, length);
      T buffer[kPiece];
      for (size_t i = 0; i < length; i += kPiece) {
        const size_t n = std::min(kPiece, length - i);
        T* to = results + at.out + i * stride.out;
        kernel(left.Piece(i, n), right.Piece(i, n), a, b, stride.out == 1 ? to : buffer, n);
        for (size_t k = 0; k < n && stride.out != 1; ++k) to[k * stride.out] = buffer[k];
      }
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
