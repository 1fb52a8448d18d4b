// Runs kernels on the host.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace singa::standin {

inline uint3 threadIdx, blockIdx, blockDim, gridDim;

/// Queues a launch. As with <<<>>>, cudaGetLastError tells of a failure.
void QueueKernel(dim3 grid, dim3 block, cudaStream_t stream, std::function<void()> kernel);
/// Calls `kernel` for each thread of each block, both in a shuffled order.
void RunKernel(dim3 grid, dim3 block, const std::function<void()>& kernel);

// For a running kernel. The program ends if some threads never reach one of these.
void WaitForBlock();
double SwapInWarp(double value, int mask);

}  // namespace singa::standin
