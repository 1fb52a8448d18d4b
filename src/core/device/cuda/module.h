#pragma once

#include "core/device/cuda/backend.h"
#include "core/device/module.h"

namespace singa::cuda {

/// The module for CudaBackend, or for the subclass with which the tests watch its memory.
template <class Implementation>
class Module final : public BackendModule {
 public:
  const char* version() const override { return SINGA_VERSION; }
  int DeviceCount() const override { return CudaBackend::DeviceCount(); }
  std::string Describe(int index) const override {
    CudaBackend::RequireArchitecture(index);
    return CudaBackend::Describe(index);
  }
  std::shared_ptr<Backend> Create(int index, const DeviceOptions& options) const override {
    return {new Implementation(index, options), [](const Implementation* backend) {
              if (!IsExiting()) delete backend;
            }};
  }
};

}  // namespace singa::cuda
