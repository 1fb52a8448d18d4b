#include "core/memory.h"

#include <array>

namespace singa {

std::string SizeInWords(double bytes) {
  constexpr std::array kUnits = {"MiB", "GiB", "TiB", "PiB", "EiB"};
  double count = bytes / (1 << 20);
  size_t unit = 0;
  for (; count >= 1024 && unit + 1 < kUnits.size(); ++unit) count /= 1024;
  return fmt::format("{:.1f} {}", count, kUnits[unit]);
}

void RequireMemory(const Device& device, double bytes, const std::string& what,
                   const char* remedy) {
  if (bytes < kNotableBytes) return;
  const MemoryUse use = device.memory_use();
  const auto room = static_cast<double>(device.available_bytes() + use.reserved - use.in_use);
  if (bytes <= room) return;
  throw OutOfMemory(fmt::format("out of memory: {} needs {}, but {} has {} free; {}", what,
                                SizeInWords(bytes), device.name(), SizeInWords(room), remedy));
}

}  // namespace singa
