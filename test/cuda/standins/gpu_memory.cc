// The runtime's calls for memory. All GPUs share one range of addresses.
#include "gpu_memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "stream.h"

namespace singa::standin {
namespace {

constexpr size_t kRangeBytes = size_t{4} << 30;
constexpr size_t kGap = 256;  // Between allocations, and also their alignment.

int accesses = 0;  // They nest when one stream waits for another.

class Heap {
 public:
  static Heap& Get() {
    static auto* const heap = new Heap;
    return *heap;
  }

  size_t free_bytes() const {
    return machine.settings.memory_bytes - std::min(used_, machine.settings.memory_bytes);
  }

  void* Allocate(size_t bytes) {
    if (bytes > free_bytes()) return nullptr;
    char* place = range_;
    for (const auto& [start, size] : taken_) {
      if (place + bytes + kGap <= start) break;
      place = start + (size + 2 * kGap - 1) / kGap * kGap;
    }
    if (place + bytes > range_ + kRangeBytes) return nullptr;
    taken_[place] = bytes;
    used_ += bytes;
    __asan_unpoison_memory_region(place, bytes);
    __asan_poison_memory_region(place + bytes, kGap);
    return place;
  }

  void Free(void* memory) {
    const size_t bytes = taken_.at(static_cast<char*>(memory));
    taken_.erase(static_cast<char*>(memory));
    used_ -= bytes;
    __asan_poison_memory_region(memory, bytes);
  }

  bool Holds(const char* memory, size_t bytes) const {
    auto after = taken_.upper_bound(memory);
    if (after == taken_.begin()) return false;
    --after;
    return memory + bytes <= after->first + after->second;
  }

  void Protect(int protection) { mprotect(range_, kRangeBytes, protection); }

 private:
  Heap() { madvise(range_, kRangeBytes, MADV_HUGEPAGE); }  // Protect takes its time by the page.

  static char* Reserve() {
    constexpr size_t kHugePage = size_t{2} << 20;
    char* const start =
        static_cast<char*>(mmap(nullptr, kRangeBytes + kHugePage, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    return start + (kHugePage - reinterpret_cast<uintptr_t>(start) % kHugePage);
  }

  char* range_ = Reserve();
  std::map<char*, size_t, std::less<>> taken_;
  size_t used_ = 0;
};

template <class Allocate>
cudaError_t Acquire(void** memory, const Allocate& allocate) {
  return RuntimeCall([&] {
    if (Stream::SpoilCapture()) return cudaErrorStreamCaptureUnsupported;
    *memory = allocate();
    if (*memory == nullptr) return cudaErrorMemoryAllocation;
    ++machine.counts.resources;
    return cudaSuccess;
  });
}

// It does not wait for queued work, since CUDA only says that it may.
template <class Free>
cudaError_t GiveBack(const Free& free) {
  Enter<cudaError_t>();
  const std::scoped_lock lock(machine_mutex);
  if (Stream::SpoilCapture()) return last_error = cudaErrorStreamCaptureUnsupported;
  free();
  --machine.counts.resources;
  return cudaSuccess;
}

}  // namespace

MemoryAccess::MemoryAccess() {
  if (accesses++ == 0) Heap::Get().Protect(PROT_READ | PROT_WRITE);
}
MemoryAccess::~MemoryAccess() {
  if (--accesses == 0) Heap::Get().Protect(PROT_NONE);
}

bool IsOnGpu(const void* memory, size_t bytes) {
  return Heap::Get().Holds(static_cast<const char*>(memory), bytes);
}

}  // namespace singa::standin

using namespace singa::standin;

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return Acquire(memory, [&] { return Heap::Get().Allocate(bytes); });
}

cudaError_t cudaFree(void* memory) {
  return GiveBack([&] { Heap::Get().Free(memory); });
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return Acquire(memory, [&] { return std::malloc(bytes); });
}

cudaError_t cudaFreeHost(void* memory) {
  return GiveBack([&] { std::free(memory); });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return RuntimeCall([&] {
    *free = Heap::Get().free_bytes();
    *total = machine.settings.memory_bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return RuntimeCall([&] {
    if (IsOnGpu(from, bytes) != (kind != cudaMemcpyHostToDevice) ||
        IsOnGpu(to, bytes) != (kind != cudaMemcpyDeviceToHost)) {
      return cudaErrorInvalidValue;
    }
    // A copy to pageable memory may hold the host until earlier work is done.
    if (kind == cudaMemcpyDeviceToHost) Stream::Of(stream)->Advance(Stream::Of(stream)->position());
    return Stream::Of(stream)->Add([=] { std::memcpy(to, from, bytes); });
  });
}
