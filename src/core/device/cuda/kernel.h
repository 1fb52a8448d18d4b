// What the kernels share: launching, vector loads, reductions, and the formulas.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <initializer_list>

#include "core/device/conversion.h"
#include "core/device/cuda/backend.h"
#include "core/device/cuda/intrinsics.h"
#include "core/device/divisor.h"
#include "core/device/scalar_formulas.h"

namespace singa::cuda {

inline constexpr unsigned kBlockThreads = 256;
inline constexpr unsigned kWarp = 32;

#define SINGA_KERNEL __global__ __launch_bounds__(kBlockThreads) void
/// For a kernel whose registers the compiler would otherwise spill, to fit more blocks at once.
#define SINGA_LARGE_KERNEL __global__ __launch_bounds__(kBlockThreads, 2) void

struct LaunchShape {
  size_t blocks_x, blocks_y = 1;
  /// Powers of two.
  unsigned threads_x = kBlockThreads, threads_y = kBlockThreads / threads_x;
  /// Whether the kernel loops over what its blocks leave, so that blocks_x is only the most to use.
  bool loops = false;
};

/// The blocks of this kernel that the GPU runs at once. A grid of a few more would take twice as
/// long, and one of fewer would leave part of the GPU idle.
template <class Kernel>
size_t ResidentBlocks(const CudaBackend& gpu, Kernel* kernel, const LaunchShape& shape) {
  return gpu.ResidentBlocks(reinterpret_cast<const void*>(kernel),
                            shape.threads_x * shape.threads_y);
}

/// The one way to start a kernel.
template <class Kernel, class... Args>
void Launch(const CudaBackend& gpu, Kernel* kernel, LaunchShape shape, const Args&... args) {
  if (shape.loops) shape.blocks_x = std::min(shape.blocks_x, ResidentBlocks(gpu, kernel, shape));
  if (shape.blocks_x == 0 || shape.blocks_x > INT32_MAX || shape.blocks_y == 0 ||
      shape.blocks_y > UINT16_MAX || !std::has_single_bit(shape.threads_x * shape.threads_y) ||
      shape.threads_x * shape.threads_y > kBlockThreads) {
    Fail("a kernel's launch", "its grid is empty or too large");
  }
  Check(StartKernel(kernel, dim3(shape.blocks_x, shape.blocks_y),
                    dim3(shape.threads_x, shape.threads_y), gpu.stream(), args...),
        "a kernel's launch");
}

/// For a kernel that loops with FirstItem and ItemStep over `count` items.
inline LaunchShape ForItems(size_t count) {
  return {.blocks_x = DivideUp(count, kBlockThreads), .loops = true};
}
__device__ inline size_t FirstItem() { return size_t{blockIdx.x} * kBlockThreads + threadIdx.x; }
__device__ inline size_t ItemStep() { return size_t{gridDim.x} * kBlockThreads; }

/// For walking down a matrix's columns: x takes neighbouring columns, and y takes rows, in slices
/// (blocks_y) that give each thread at least `min_rows` and all run at once. Few rows get a lower
/// block.
template <class Kernel>
LaunchShape ForColumns(const CudaBackend& gpu, Kernel* kernel, size_t matrices, size_t rows,
                       size_t columns, size_t min_rows) {
  const auto width = static_cast<unsigned>(std::bit_ceil(std::min<size_t>(columns, kWarp)));
  const auto height = static_cast<unsigned>(
      std::bit_ceil(std::clamp<size_t>(rows / 4, kWarp / width, kBlockThreads / width)));
  LaunchShape shape = {matrices * DivideUp(columns, width), 1, width, height};
  shape.blocks_y = std::clamp<size_t>(ResidentBlocks(gpu, kernel, shape) / shape.blocks_x, 1,
                                      DivideUp(rows, height * min_rows));
  return shape;
}
/// The first of a thread's kWidth columns, where there is one matrix.
template <int kWidth>
__device__ size_t FirstColumn() {
  return (size_t{blockIdx.x} * blockDim.x + threadIdx.x) * kWidth;
}
__device__ inline size_t FirstRow() { return size_t{blockIdx.y} * blockDim.y + threadIdx.y; }
__device__ inline size_t RowStep() { return size_t{gridDim.y} * blockDim.y; }

/// Starts a kernel whose threads each keep kWidth of the images' channels, and walk down their
/// pixels.
template <int kWidth, class Kernel, class... Args>
void LaunchOnPixels(const CudaBackend& gpu, Kernel* kernel, const Tensor& images,
                    const Args&... args) {
  const size_t channels = images.shape(1);
  Launch(gpu, kernel, ForColumns(gpu, kernel, 1, images.Size() / channels, channels / kWidth, 2),
         args...);
}

/// Calls use(row, load(row)) for a thread's rows from `row` up to `end`, in order. It loads kAhead
/// rows before it uses any: one at a time, it would mostly wait for memory.
template <int kAhead, class Load, class Use>
__device__ void WalkRows(size_t row, size_t end, const Load& load, const Use& use) {
  const size_t step = RowStep();
  for (; row + (kAhead - 1) * step < end; row += kAhead * step) {
    decltype(load(row)) loaded[kAhead];
    for (int k = 0; k < kAhead; ++k) loaded[k] = load(row + k * step);
    for (int k = 0; k < kAhead; ++k) use(row + k * step, loaded[k]);
  }
  for (; row < end; row += step) use(row, load(row));
}

/// Values that move in one instruction.
template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  __device__ static Pack Load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void Store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }
  /// From and to memory that holds a narrower type.
  template <class S>
  __device__ static Pack Load(const S* from) {
    return Pack<S, kWidth>::Load(from).template As<T>();
  }
  template <class S>
  __device__ void Store(S* to) const {
    As<S>().Store(to);
  }
  template <class To>
  __device__ Pack<To, kWidth> As() const {
    Pack<To, kWidth> converted;
    for (int k = 0; k < kWidth; ++k) converted[k] = Convert<To>(value[k]);
    return converted;
  }
  __device__ T& operator[](int i) { return value[i]; }
  __device__ T operator[](int i) const { return value[i]; }

  T value[kWidth];
};

template <class T>
inline constexpr int kWidest = 16 / sizeof(T);

/// Whether runs of `count` values at these addresses can move in the widest packs.
template <class T>
bool Packable(size_t count, std::initializer_list<const void*> addresses) {
  return count % kWidest<T> == 0 &&
         std::all_of(addresses.begin(), addresses.end(),
                     [](const void* p) { return reinterpret_cast<uintptr_t>(p) % 16 == 0; });
}

/// Calls visit.operator()<T, kWidth>() with the floating type and the widest pack that fits.
template <class Visitor>
void VisitPacks(DataType type, size_t count, std::initializer_list<const void*> addresses,
                const Visitor& visit) {
  VisitFloating(type, [&]<class T>(T) {
    if (Packable<T>(count, addresses)) {
      visit.template operator()<T, kWidest<T>>();
    } else {
      visit.template operator()<T, 1>();
    }
  });
}

/// The type in which a kernel computes with values that are stored as S.
template <class S>
using Computed = std::conditional_t<std::is_same_v<S, Bfloat16>, float, S>;

/// VisitPacks for images, which may also be stored in bfloat16. Its packs are as long as float32's.
template <class Visitor>
void VisitImagePacks(DataType type, size_t count, std::initializer_list<const void*> addresses,
                     const Visitor& visit) {
  if (type != kBfloat16) return VisitPacks(type, count, addresses, visit);
  VisitPacks(kFloat32, count, addresses, [&]<class T, int kWidth>() {
    if constexpr (std::is_same_v<T, float>) visit.template operator()<Bfloat16, kWidth>();
  });
}

/// Combines the values of a block's threads that share threadIdx.x, in a fixed order. All threads
/// must call it, and those with threadIdx.y == 0 get the result.
template <class Value>
__device__ Value CombineDown(Value value) {
  static_assert(alignof(Value) <= alignof(double) && sizeof(Value) % sizeof(double) == 0);
  __shared__ double storage[kBlockThreads * sizeof(Value) / sizeof(double)];
  Value* mine = reinterpret_cast<Value*>(storage) + threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half) *mine = value;
    __syncthreads();  // Each round writes places that no earlier one reads.
    if (threadIdx.y < half) value.Combine(mine[half * blockDim.x]);
  }
  __syncthreads();  // The next call writes them again.
  return value;
}

/// Memory for one call.
template <class T>
class Scratch {
 public:
  Scratch(const Tensor& beside, size_t count)
      : memory_(Tensor::Uninitialized({count, sizeof(T)}, beside.device(), kUChar)) {}
  T* get() { return Out<T>(memory_); }

 private:
  Tensor memory_;
};

#define SINGA_FORMULA __device__ inline

// clang-format off
template <class T> SINGA_FORMULA T Where(bool test, T yes, T no) { return test ? yes : no; }
template <class T> SINGA_FORMULA bool IsNan(T x) { return x != x; }
template <class T> SINGA_FORMULA T Abs(T x) { return std::fabs(x); }
template <class T> SINGA_FORMULA T Sqrt(T x) { return std::sqrt(x); }
template <class T> SINGA_FORMULA T Exp(T x) { return std::exp(x); }
template <class T> SINGA_FORMULA T Log(T x) { return std::log(x); }
template <class T> SINGA_FORMULA T Log1p(T x) { return std::log1p(x); }
template <class T> SINGA_FORMULA T Tanh(T x) { return std::tanh(x); }
template <class T> SINGA_FORMULA T Erf(T x) { return std::erf(x); }
template <class T> SINGA_FORMULA T Sin(T x) { return std::sin(x); }
template <class T> SINGA_FORMULA T Cos(T x) { return std::cos(x); }
template <class T> SINGA_FORMULA T Floor(T x) { return std::floor(x); }
template <class T> SINGA_FORMULA T Round(T x) { return std::rint(x); }
template <class T> SINGA_FORMULA T Pow(T x, T y) { return std::pow(x, y); }
template <class T> SINGA_FORMULA T MulAdd(T x, T y, T z) { return std::fma(x, y, z); }
template <class T, class F> SINGA_FORMULA T EachLane(T x, F function) { return function(x); }
template <class T, class F> SINGA_FORMULA T EachLane(T x, T y, F function) { return function(x, y); }
// clang-format on

#include "core/device/formulas-inl.h"

}  // namespace singa::cuda
