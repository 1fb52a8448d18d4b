// All of CUDA C++ that only nvcc can compile. The tests put a header of their own in this one's
// place, to run the kernels on the host. Kernels may also use __global__, __device__, __shared__,
// __launch_bounds__, threadIdx, blockIdx, blockDim, gridDim and __syncthreads.
#pragma once

#include <cuda_runtime.h>

/// The type of a parameter that threads read where it lies, without copies of their own.
#define SINGA_LARGE_ARGUMENT(Type) const __grid_constant__ Type

namespace singa::cuda {

/// What the kernels are compiled for, oldest first: 900 for sm_90.
inline constexpr int kArchitectures[] = {__CUDA_ARCH_LIST__};

template <class Kernel, class... Args>
cudaError_t StartKernel(Kernel* kernel, dim3 grid, dim3 block, cudaStream_t stream,
                        const Args&... args) {
  kernel<<<grid, block, 0, stream>>>(args...);
  return cudaGetLastError();
}

/// Whether the module has code that the current GPU can run.
template <class Kernel>
cudaError_t FindKernel(Kernel* kernel) {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, kernel);
}

/// The value of the thread whose lane in the warp is this one's XOR `mask`. All 32 must call it.
__device__ inline double SwapInWarp(double value, int mask) {
  return __shfl_xor_sync(0xFFFFFFFF, value, mask);
}

}  // namespace singa::cuda
