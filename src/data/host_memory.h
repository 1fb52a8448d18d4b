// Keeps readers within the memory that the process is allowed.
#pragma once

#include <string>
#include <string_view>

#include "core/memory.h"
#include "singa-like/core/platform.h"

namespace singa {

inline void RequireHostMemory(double bytes, std::string_view what, const char* remedy) {
  if (bytes < kNotableBytes) return;
  RequireMemory(*Platform::GetDefaultDevice(), bytes, std::string(what), remedy);
}

/// For data of unknown size that is gathered in vectors, which need as much again to grow.
class GrowthGuard {
 public:
  explicit GrowthGuard(const char* remedy) : remedy_(remedy) {}

  /// It asks the system only once the data has grown by an eighth.
  void Check(size_t held) {
    if (held < next_) return;
    next_ = held + (held / 8);
    RequireHostMemory(static_cast<double>(held), "reading on", remedy_);
  }

 private:
  const char* remedy_;
  size_t next_ = kNotableBytes;
};

}  // namespace singa
