#include "core/device/cpu/host_backend.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <numeric>
#include <utility>

#include "core/device/allocator.h"
#include "core/device/host_limits.h"
#include "core/device/scalar_formulas.h"
#include "core/memory.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void)(memory), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void)(memory), (void)(bytes))
#endif

namespace singa {

CppCPU::CppCPU(const DeviceOptions& options) : Device(cpu::NewBackend(options)) {}

namespace cpu {
namespace {

std::string ProcessorName() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

}  // namespace

HostBackend::HostBackend(const DeviceOptions& options, std::string instruction_set)
    : team_(options.threads),
      winograd_(options.winograd),
      instruction_set_(std::move(instruction_set)) {
  Require(options.precision != Precision::kTf32,
          R"(only a GPU computes in tf32; use the precision "float32")");
}

std::string HostBackend::description() const {
  return fmt::format("{}, {}, {} thread{}", ProcessorName(), instruction_set_, team_.threads(),
                     team_.threads() == 1 ? "" : "s");
}

size_t HostBackend::available_bytes() { return HostAvailableBytes(); }

void HostBackend::ForEachAlone(size_t count, const std::function<void(size_t)>& work) {
  std::vector<std::exception_ptr> failures(team_.Parts(count, Team::kGrain));
  std::atomic<size_t> next = 0;
  team_.Split(failures.size(), failures.size(), [&](Part own) {
    try {
      const Allocator::Recycler recycler;
      for (size_t item = next++; item < count; item = next++) work(item);
    } catch (...) {
      failures[own.index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

// Mapped directly, so that freed memory really leaves the process. Linux would grant more than it
// has, and kill the process that then used it.
void* HostBackend::Allocate(size_t bytes) {
  if (bytes >= kNotableBytes && bytes > available_bytes()) return nullptr;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  NoteReturned(memory, bytes);
  return memory;
}

void HostBackend::Free(void* memory, size_t bytes) noexcept {
  NoteLent(memory, bytes);
  munmap(memory, bytes);
}

// These two do nothing without AddressSanitizer.
void HostBackend::NoteLent(void* memory, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
}
void HostBackend::NoteReturned(void* memory, size_t bytes) noexcept {
  ASAN_POISON_MEMORY_REGION(memory, bytes);
}

void HostBackend::Upload(const void* host, void* memory, size_t bytes) {
  std::memmove(memory, host, bytes);
}

void HostBackend::Download(const void* memory, void* host, size_t bytes) {
  std::memmove(host, memory, bytes);
}

void HostBackend::Random(Distribution distribution, double a, double b, const RandomKey& key,
                         uint64_t first, Tensor& out) {
  const RandomFill fill = {distribution,         a,     b,         key.seed, key.stream,
                           In<double>(key.step), first, out.Size()};
  VisitFloating(out.data_type(), [&]<class T>(T) {
    T* values = Out<T>(out);
    team_.For(fill.groups(), 32, [&](Part part) {
      for (size_t i = part.begin; i < part.end; ++i) fill.FillGroup(i, values);
    });
  });
}

void HostBackend::Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted,
                        Tensor& totals) {
  VisitFloating(losses.data_type(), [&]<class T>(T) {
    const auto sum = [](const Tensor& x) {
      return std::accumulate(In<T>(x), In<T>(x) + x.Size(), 0.0);
    };
    TallyStep(sum(losses), sum(hits), counted.empty() ? losses.Size() : *In<double>(counted),
              Out<double>(totals));
  });
}

}  // namespace cpu
}  // namespace singa
