// Kernels that move or make values without arithmetic.
#include <cstring>

#include "core/device/cuda/kernel.h"
#include "core/device/cuda/walk.h"

namespace singa::cuda {
namespace {

template <class From, class To>
SINGA_KERNEL CopyKernel(SINGA_LARGE_ARGUMENT(Walk) walk, size_t count, const From* x, To* out) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const StridedWalk::Offsets at = walk.At(i);
    out[at.out] = Convert<To>(x[at.x]);
  }
}

template <class T>
SINGA_KERNEL FillKernel(SINGA_LARGE_ARGUMENT(Walk) walk, size_t count, T value, T* out) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) out[walk.At(i).out] = value;
}

template <class T>
SINGA_KERNEL RandomKernel(RandomFill fill, T* out) {
  for (size_t i = FirstItem(); i < fill.groups(); i += ItemStep()) fill.FillGroup(i, out);
}

template <class Word>
SINGA_KERNEL SelectKernel(SINGA_LARGE_ARGUMENT(Walk) walk, size_t count, const bool* mask,
                          const Word* x, const Word* y, Word* out) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const StridedWalk::Offsets at = walk.At(i);
    out[at.out] = mask[at.z] ? x[at.x] : y[at.y];
  }
}

struct FewBytes {
  uint8_t value[64];
};

SINGA_KERNEL StoreKernel(SINGA_LARGE_ARGUMENT(FewBytes) bytes, size_t count, uint8_t* out) {
  if (threadIdx.x < count) out[threadIdx.x] = bytes.value[threadIdx.x];
}

template <class From, class To>
SINGA_KERNEL ResizeKernel(const From* x, size_t count, To* out) {
  for (size_t i = FirstItem() * 4; i < count; i += ItemStep() * 4)
    Pack<float, 4>::Load(x + i).Store(out + i);
}

}  // namespace

int CudaBackend::OldestArchitecture() { return kArchitectures[0]; }

cudaError_t CudaBackend::FindKernels() { return FindKernel(StoreKernel); }

// Each step uploads its learning rate. This way that takes no pinned buffer, and no turn of the
// copy engine between two steps.
bool CudaBackend::UploadByKernel(const void* host, void* memory, size_t bytes) const {
  FewBytes few = {};
  if (bytes > sizeof(few)) return false;
  std::memcpy(few.value, host, bytes);
  Launch(*this, StoreKernel, {1}, few, bytes, static_cast<uint8_t*>(memory));
  return true;
}

void CudaBackend::Copy(const Tensor& x, Tensor& out) {
  const Walk walk(out, x, {});
  const bool plain = walk.rank == 1 && walk.stride[0].x == 1 && walk.stride[0].out == 1;
  if (plain && x.data_type() == out.data_type()) {
    if (x.address() == out.address()) return;
    SINGA_CHECKED(cudaMemcpyAsync, out.mutable_address(), x.address(), out.MemSize(),
                  cudaMemcpyDeviceToDevice, stream());
    return;
  }
  const auto resizes = [&]<class From, class To>(From, To) {
    if (!plain || x.data_type() != kDataTypeOf<From> || out.data_type() != kDataTypeOf<To> ||
        !Packable<float>(out.Size(), {x.address(), out.address()}))
      return false;
    Launch(*this, ResizeKernel<From, To>, ForItems(out.Size() / 4), In<From>(x), out.Size(),
           Out<To>(out));
    return true;
  };
  if (resizes(float{}, Bfloat16{}) || resizes(Bfloat16{}, float{})) return;
  const auto copy = [&]<class From, class To>(From, To) {
    Launch(*this, CopyKernel<From, To>, ForItems(out.Size()), walk, out.Size(), In<From>(x),
           Out<To>(out));
  };
  if (x.data_type() == out.data_type())
    return VisitWords(x.data_type(), [&](auto word) { copy(word, word); });
  VisitNumbers(x.data_type(),
               [&](auto from) { VisitNumbers(out.data_type(), [&](auto to) { copy(from, to); }); });
}

void CudaBackend::Fill(const void* value, Tensor& out) {
  VisitWords(out.data_type(), [&]<class Word>(Word word) {
    std::memcpy(&word, value, sizeof word);
    Launch(*this, FillKernel<Word>, ForItems(out.Size()), Walk(out, {}, {}), out.Size(), word,
           Out<Word>(out));
  });
}

void CudaBackend::Select(const Tensor& mask, const Tensor& x, const Tensor& y, Tensor& out) {
  VisitWords(out.data_type(), [&]<class Word>(Word) {
    Launch(*this, SelectKernel<Word>, ForItems(out.Size()), Walk(out, x, y, mask), out.Size(),
           In<bool>(mask), In<Word>(x), In<Word>(y), Out<Word>(out));
  });
}

void CudaBackend::Random(Distribution distribution, double a, double b, const RandomKey& key,
                         uint64_t first, Tensor& out) {
  const RandomFill fill = {distribution,         a,     b,         key.seed, key.stream,
                           In<double>(key.step), first, out.Size()};
  VisitFloating(out.data_type(), [&]<class T>(T) {
    Launch(*this, RandomKernel<T>, ForItems(fill.groups()), fill, Out<T>(out));
  });
}

}  // namespace singa::cuda
