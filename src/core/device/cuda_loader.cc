#include "core/device/cuda_loader.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "singa-like/core/error.h"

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
  Dl_info library = {};
  dladdr(reinterpret_cast<void*>(&FileExists), &library);
  const auto path =
      std::filesystem::path(library.dli_fname).replace_filename("libsinga-like-cuda.so");
  Require(FileExists(path.c_str()),
          "built without CUDA (there is no {}); build with the CUDA toolkit and cuDNN installed",
          path.lexically_normal().string());
  Require(HasNvidiaDriver(), "no NVIDIA driver is installed");
  return path;
}

// dlopen's message starts with the file that is at fault.
[[noreturn]] void RejectModule(const std::string& path, std::string_view cause) {
  const std::string_view file = cause.substr(0, cause.find(": "));
  Require(file.find('/') != std::string_view::npos,
          "the library {} is missing; install it, or add its folder to LD_LIBRARY_PATH", file);
  Reject("{} cannot be loaded: {}", path, cause);
}

}  // namespace

std::string NamedModule() {
  const char* path = secure_getenv("SINGA_CUDA_MODULE");
  return path != nullptr ? path : "";
}

bool ExpectsCuda() { return !NamedModule().empty() || HasNvidiaDriver(); }

const BackendModule& LoadCudaModule() {
  const std::string path = ModulePath();
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) RejectModule(path, dlerror());
  const auto entry =
      reinterpret_cast<decltype(&SingaBackendModule)>(dlsym(handle, "SingaBackendModule"));
  Require(entry != nullptr, "{} is not a module of singa-like", path);
  const BackendModule& module = *entry();
  Require(module.version() == std::string_view(SINGA_VERSION),
          "{} is of version {}, but the library of {}; install the two together", path,
          module.version(), SINGA_VERSION);
  return module;
}

}  // namespace singa
