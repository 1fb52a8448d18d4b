// Kernels that move or make values without arithmetic.
#include "core/device/cuda/bfloat16.h"
#include "core/device/cuda/kernel.h"
#include "core/device/strided.h"

namespace singa::cuda {
namespace {

template <class From, class To>
SINGA_KERNEL CopyKernel(const __grid_constant__ StridedWalk walk, size_t count, const From* x,
                        To* out) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const StridedWalk::Offsets at = walk.At(i);
    out[at.out] = Convert<To>(x[at.x]);
  }
}

template <class T>
SINGA_KERNEL FillKernel(const __grid_constant__ StridedWalk walk, size_t count, T value, T* out) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) out[walk.At(i).out] = value;
}

template <class T>
SINGA_KERNEL RandomKernel(RandomFill fill, T* out) {
  for (size_t i = FirstItem(); i < fill.groups(); i += ItemStep()) fill.FillGroup(i, out);
}

// The host has not seen these rows, so one that does not exist gives zeros.
template <class Word>
SINGA_KERNEL GatherKernel(const Word* x, size_t x_rows, const int32_t* rows, size_t width,
                          size_t count, Word* out) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const auto row = static_cast<size_t>(rows[i / width]);
    out[i] = row < x_rows ? x[row * width + i % width] : Word{};
  }
}

// A bfloat16 is the upper half of a float32. Rounding is to the nearest, and ties go to even.
SINGA_KERNEL NarrowKernel(const uint32_t* x, size_t count, uint16_t* out) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const uint32_t bits = x[i];
    const bool nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    out[i] = static_cast<uint16_t>(nan ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }
}

SINGA_KERNEL WidenKernel(const uint16_t* x, size_t count, uint32_t* out) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) out[i] = uint32_t{x[i]} << 16;
}

}  // namespace

void CudaBackend::RequireKernels() {
  const cudaError_t status = FindKernel(WidenKernel);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    cudaGetLastError();
    throw Error("the CUDA module has no code for this GPU; add it to CMAKE_CUDA_ARCHITECTURES");
  }
  Check(status, "loading the kernels");
}

void CudaBackend::Copy(const Tensor& x, Tensor& out) {
  const StridedWalk walk = StridedWalk::Over(out, x, {});
  const bool plain = walk.rank == 1 && walk.stride[0].x == 1 && walk.stride[0].out == 1;
  if (plain && x.data_type() == out.data_type()) {
    if (x.address() == out.address()) return;
    SINGA_CHECKED(cudaMemcpyAsync, out.mutable_address(), x.address(), out.MemSize(),
                  cudaMemcpyDeviceToDevice, stream());
    return;
  }
  Visit(x.data_type(), [&]<class From>(From) {
    Visit(out.data_type(), [&]<class To>(To) {
      Launch(*this, CopyKernel<From, To>, ForItems(*this, out.Size()), walk, out.Size(),
             In<From>(x), Out<To>(out));
    });
  });
}

void CudaBackend::Fill(double value, Tensor& out) {
  Visit(out.data_type(), [&]<class T>(T) {
    Launch(*this, FillKernel<T>, ForItems(*this, out.Size()), StridedWalk::Over(out, {}, {}),
           out.Size(), Convert<T>(value), Out<T>(out));
  });
}

void CudaBackend::Random(Distribution distribution, double a, double b, const RandomKey& key,
                         uint64_t first, Tensor& out) {
  const RandomFill fill = {distribution,         a,     b,         key.seed, key.stream,
                           In<double>(key.step), first, out.Size()};
  VisitFloating(out.data_type(), [&]<class T>(T) {
    Launch(*this, RandomKernel<T>, ForItems(*this, fill.groups()), fill, Out<T>(out));
  });
}

void CudaBackend::GatherRows(const Tensor& x, const Tensor& rows, Tensor& out) {
  const size_t bytes = out.MemSize() / rows.Size();
  const auto gather = [&]<class Word>(Word) {
    const size_t count = out.MemSize() / sizeof(Word);
    Launch(*this, GatherKernel<Word>, ForItems(*this, count), In<Word>(x), x.shape(0),
           In<int32_t>(rows), bytes / sizeof(Word), count, Out<Word>(out));
  };
  if (Packable<uint8_t>(bytes, {x.address(), out.address()})) return gather(Pack<uint32_t, 4>());
  x.data_type() == kUChar ? gather(uint8_t{}) : gather(uint32_t{});
}

Tensor NewBfloat16(const Tensor& like) {
  return Tensor::Uninitialized({like.Size(), sizeof(uint16_t)}, like.device(), kUChar);
}

Tensor ToBfloat16(const CudaBackend& gpu, const Tensor& x) {
  Tensor narrow = NewBfloat16(x);
  Launch(gpu, NarrowKernel, ForItems(gpu, x.Size()), In<uint32_t>(x), x.Size(),
         Out<uint16_t>(narrow));
  return narrow;
}

void FromBfloat16(const CudaBackend& gpu, const Tensor& narrow, Tensor& out) {
  Launch(gpu, WidenKernel, ForItems(gpu, out.Size()), In<uint16_t>(narrow), out.Size(),
         Out<uint32_t>(out));
}

}  // namespace singa::cuda
