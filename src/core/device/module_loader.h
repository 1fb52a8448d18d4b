// Loading the optional parts of the library, which bring libraries of their own.
#pragma once

#include <string>
#include <string_view>

#include "singa-like/core/error.h"

namespace singa {

/// The path that a file of this name would have beside this library.
std::string BesideLibrary(const char* name);

/// The address of a module's entry point. The module stays loaded. Throws an Error that says why it
/// cannot be.
void* FindEntry(const std::string& path, const char* entry);

template <class Module>
const Module& LoadModule(const std::string& path, const char* entry) {
  const Module& module = *reinterpret_cast<const Module* (*)()>(FindEntry(path, entry))();
  Require(module.version() == std::string_view(SINGA_VERSION),
          "{} is of version {}, but the library of {}; install the two together", path,
          module.version(), SINGA_VERSION);
  return module;
}

}  // namespace singa
