#include "core/device/cuda/module.h"

const singa::BackendModule* SingaBackendModule() {
  static const singa::cuda::Module<singa::cuda::CudaBackend> module;
  return &module;
}
