// Finds and loads libsinga-like-cuda.so. Until then nothing of NVIDIA's is in the process.
#pragma once

#include <string>

#include "core/device/module.h"

namespace singa {

/// The value of SINGA_CUDA_MODULE, or "".
std::string NamedModule();

/// Whether a GPU is to be expected: the machine has NVIDIA's driver, or SINGA_CUDA_MODULE is set.
bool ExpectsCuda();

/// The module that SINGA_CUDA_MODULE names, or else the one beside this library. It stays loaded.
/// Throws an Error that says why there is none.
const BackendModule& LoadCudaModule();

}  // namespace singa
