#pragma once

#include <cstddef>

namespace singa::standin {

/// The GPU's memory can be touched only while one of these lives; at other times that is a SEGV.
class MemoryAccess {
 public:
  MemoryAccess();
  MemoryAccess(const MemoryAccess&) = delete;
  MemoryAccess& operator=(const MemoryAccess&) = delete;
  ~MemoryAccess();
};

/// Whether these bytes lie within one result of cudaMalloc.
bool IsOnGpu(const void* memory, size_t bytes);

}  // namespace singa::standin
