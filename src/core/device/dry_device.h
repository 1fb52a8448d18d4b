#pragma once

#include <memory>

#include "singa-like/core/device.h"

namespace singa {

/// A device that has no memory and computes nothing: its tensors read as zeros. Work that is tried
/// on it shows its errors of shape, and in memory_use what it would need.
std::shared_ptr<Device> NewDryDevice();
bool IsDry(const Device& device);

}  // namespace singa
