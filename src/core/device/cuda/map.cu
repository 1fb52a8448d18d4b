#include "core/device/cuda/kernel.h"
#include "core/device/cuda/walk.h"
#include "core/device/integer_formulas.h"

namespace singa::cuda {
namespace {

template <class S>
struct MapOperand {
  using T = Computed<S>;

  template <int kWidth>
  __device__ Pack<T, kWidth> Read(size_t offset, size_t stride) const {
    if (stride != 0) return Pack<T, kWidth>::Load(values + offset);
    Pack<T, kWidth> repeated;
    for (int k = 0; k < kWidth; ++k)
      repeated[k] = values != nullptr ? Convert<T>(values[offset]) : number;
    return repeated;
  }

  const S* values;
  T number;
};

template <MapOp kOp, class S, int kWidth, class T = Computed<S>>
SINGA_KERNEL MapKernel(SINGA_LARGE_ARGUMENT(Walk) walk, size_t count, MapOperand<S> x,
                       MapOperand<S> y, T a, T b, S* out) {
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const StridedWalk::Offsets at = walk.At(i);
    Pack<T, kWidth> values = x.template Read<kWidth>(at.x, walk.stride[0].x);
    const Pack<T, kWidth> others = y.template Read<kWidth>(at.y, walk.stride[0].y);
    for (int k = 0; k < kWidth; ++k) values[k] = MapValue<kOp>(values[k], others[k], a, b);
    values.Store(out + at.out);
  }
}

// Every thread that sets the flag writes the same value.
SINGA_KERNEL MapIntegersKernel(SINGA_LARGE_ARGUMENT(Walk) walk, size_t count, MapOp op,
                               MapOperand<int64_t> x, MapOperand<int64_t> y, int64_t* out,
                               bool* overflowed) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const StridedWalk::Offsets at = walk.At(i);
    const IntegerResult result = IntegerValue(op, x.Read<1>(at.x, 0)[0], y.Read<1>(at.y, 0)[0]);
    out[at.out] = result.value;
    if (result.overflowed) *overflowed = true;
  }
}

// A number that a pack's width must divide: the bits of the runs' length and of every distance
// between runs. Where a run has gaps, that is 1.
size_t PackUnit(const StridedWalk& walk) {
  const StridedWalk::Offsets inner = walk.stride[0];
  if (inner.out != 1 || inner.x > 1 || inner.y > 1) return 1;
  size_t bits = walk.size[0];
  for (size_t axis = 1; axis < walk.rank; ++axis) {
    bits |= walk.stride[axis].out | walk.stride[axis].x * inner.x | walk.stride[axis].y * inner.y;
  }
  return bits;
}

}  // namespace

void CudaBackend::Map(MapOp op, const Operand& x, const Operand& y, double a, double b,
                      Tensor& out) {
  const Walk walk(out, x.tensor, y.tensor);
  VisitImagePacks(
      out.data_type(), PackUnit(walk), {x.tensor.address(), y.tensor.address(), out.address()},
      [&]<class S, int kWidth>() {
        using T = Computed<S>;
        const MapOperand<S> left = {In<S>(x.tensor), static_cast<T>(x.number)};
        const MapOperand<S> right = {In<S>(y.tensor), static_cast<T>(y.number)};
        VisitEnum<kLastMapOp>(op, [&]<MapOp kOp>() {
          Launch(*this, MapKernel<kOp, S, kWidth>, ForItems(out.Size() / kWidth), walk, out.Size(),
                 left, right, static_cast<T>(a), static_cast<T>(b), Out<S>(out));
        });
      });
}

void CudaBackend::MapIntegers(MapOp op, const Operand& x, const Operand& y, Tensor& out,
                              Tensor& overflowed) {
  Launch(*this, MapIntegersKernel, ForItems(out.Size()), Walk(out, x.tensor, y.tensor), out.Size(),
         op, MapOperand<int64_t>{In<int64_t>(x.tensor), x.integer},
         MapOperand<int64_t>{In<int64_t>(y.tensor), y.integer}, Out<int64_t>(out),
         Out<bool>(overflowed));
}

}  // namespace singa::cuda
