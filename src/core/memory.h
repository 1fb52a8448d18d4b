// Refusing what cannot fit, before it is allocated.
#pragma once

#include <string>

#include "singa-like/core/device.h"
#include "singa-like/core/error.h"

namespace singa {

/// Says nothing about the file or the setting that asked for the memory.
class OutOfMemory : public InputError {
 public:
  using InputError::InputError;
};

/// Less than this is not worth asking the system about.
inline constexpr size_t kNotableBytes = size_t{16} << 20U;

/// "1.5 GiB"
std::string SizeInWords(double bytes);

/// Rejects `bytes` more than the device has free or cached: "`what` needs 30 GiB, but cpu has 20
/// GiB free; `remedy`".
void RequireMemory(const Device& device, double bytes, const std::string& what, const char* remedy);

}  // namespace singa
