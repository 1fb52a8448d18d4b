// Takes the place of the back end's header of this name, so that the host's compiler can build the
// kernels.
#pragma once

#include <cuda_runtime_api.h>

#include <type_traits>

#include "gpu_threads.h"

#undef __shared__
#undef __launch_bounds__
#define __shared__ static  // One block runs at a time.
#define __launch_bounds__(...)
#define __syncthreads standin::WaitForBlock
#define SINGA_LARGE_ARGUMENT(Type) const Type&

namespace singa::cuda {

using standin::blockDim;
using standin::blockIdx;
using standin::gridDim;
using standin::SwapInWarp;
using standin::threadIdx;

inline constexpr int kArchitectures[] = {750};

template <class Kernel, class... Args>
cudaError_t StartKernel(Kernel* kernel, dim3 grid, dim3 block, cudaStream_t stream,
                        const Args&... args) {
  static_assert((std::is_trivially_copyable_v<Args> && ...) && (sizeof(Args) + ...) <= 32764);
  standin::QueueKernel(grid, block, stream, [=] { kernel(args...); });
  return cudaGetLastError();
}

template <class Kernel>
cudaError_t FindKernel(Kernel* kernel) {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel));
}

}  // namespace singa::cuda
