#include "core/device/module_loader.h"

#include <dlfcn.h>

#include <filesystem>

namespace singa {

std::string BesideLibrary(const char* name) {
  Dl_info library = {};
  dladdr(reinterpret_cast<void*>(&BesideLibrary), &library);
  return std::filesystem::path(library.dli_fname).replace_filename(name).lexically_normal();
}

void* FindEntry(const std::string& path, const char* entry) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    // dlopen's message starts with the file that is at fault.
    const std::string_view cause = dlerror();
    const std::string_view file = cause.substr(0, cause.find(": "));
    Require(file.find('/') != std::string_view::npos,
            "the library {} is missing; install it, or add its folder to LD_LIBRARY_PATH", file);
    Reject("{} cannot be loaded: {}", path, cause);
  }
  void* const address = dlsym(handle, entry);
  Require(address != nullptr, "{} is not a module of singa-like", path);
  return address;
}

}  // namespace singa
