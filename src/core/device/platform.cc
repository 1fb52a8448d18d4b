#include "singa-like/core/platform.h"

#include "core/device/host_limits.h"
#include "singa-like/core/error.h"

namespace singa {

const std::shared_ptr<Device>& Platform::GetDefaultDevice() {
  static const std::shared_ptr<Device> device = std::make_shared<CppCPU>();
  return device;
}

std::shared_ptr<Device> Platform::CreateDevice(const std::string& name,
                                               const DeviceOptions& options) {
  if (name == "cpu" || name == "auto") return std::make_shared<CppCPU>(options);
  Require(name == "cuda" || name.starts_with("cuda:"),
          R"(unknown device "{}"; expected "auto", "cpu", "cuda" or "cuda:N")", name);
  Reject("device \"{}\" is unavailable: built without CUDA", name);
}

std::vector<DeviceInfo> Platform::ListDevices() {
  return {{"cpu", true, GetDefaultDevice()->description()}, {"cuda", false, "built without CUDA"}};
}

int Platform::AllowedCores() {
  static const int cores = HostCores();
  return cores;
}

}  // namespace singa
