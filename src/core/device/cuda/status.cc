#include "core/device/cuda/status.h"

#include "singa-like/core/error.h"

namespace singa::cuda {

void Fail(const char* call, const std::string& cause) {
  throw Error(fmt::format("CUDA: {} failed: {}", call, cause));
}

void Check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  Fail(call, cudaGetErrorString(status));
}

}  // namespace singa::cuda
