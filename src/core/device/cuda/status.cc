#include "core/device/cuda/status.h"

#include "singa-like/core/error.h"

namespace singa::cuda {

void Fail(const char* call, const std::string& cause) {
  throw Error(fmt::format("CUDA: {} failed: {}", call, cause));
}

void FailForMemory(const char* call) {
  size_t free = 0;
  size_t total = 0;
  if (cudaMemGetInfo(&free, &total) != cudaSuccess) {
    cudaGetLastError();
    Fail(call, "out of memory; nvidia-smi shows what holds it");
  }
  Fail(call,
       fmt::format("out of memory, with {} of the GPU's {} MiB free", free >> 20, total >> 20));
}

void Check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation) FailForMemory(call);
  Fail(call, cudaGetErrorString(status));
}

}  // namespace singa::cuda
