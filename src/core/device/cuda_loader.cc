#include "core/device/cuda_loader.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "core/device/module_loader.h"

namespace singa {
namespace {

bool FileExists(const char* path) { return access(path, F_OK) == 0; }

// Goes by the driver's files, since loading CUDA's libraries to ask them takes a while.
bool HasNvidiaDriver() {
  constexpr std::array kSigns = {"/dev/nvidiactl", "/proc/driver/nvidia/version",
                                 "/usr/lib/wsl/lib/libcuda.so.1", "/etc/nv_tegra_release"};
  return std::ranges::any_of(kSigns, FileExists);
}

std::string ModulePath() {
  if (const std::string named = NamedModule(); !named.empty()) {
    Require(FileExists(named.c_str()), "SINGA_CUDA_MODULE names {}, which does not exist", named);
    return std::filesystem::absolute(named);  // dlopen would search for a bare name.
  }
  std::string path = BesideLibrary("libsinga-like-cuda.so");
  Require(FileExists(path.c_str()),
          "built without CUDA (there is no {}); build with the CUDA toolkit and cuDNN installed",
          path);
  Require(HasNvidiaDriver(), "no NVIDIA driver is installed");
  return path;
}

}  // namespace

std::string NamedModule() {
  const char* path = secure_getenv("SINGA_CUDA_MODULE");
  return path != nullptr ? path : "";
}

bool ExpectsCuda() { return !NamedModule().empty() || HasNvidiaDriver(); }

const BackendModule& LoadCudaModule() {
  return LoadModule<BackendModule>(ModulePath(), "SingaBackendModule");
}

}  // namespace singa
