#pragma once

#include <memory>

#include "singa-like/core/device.h"

namespace singa::check {

/// One thread of the CPU with only the core operations, so that every other one is composed. It is
/// the reference for all fused kernels, the CPU's included.
std::shared_ptr<Device> NewComposedDevice();

}  // namespace singa::check
