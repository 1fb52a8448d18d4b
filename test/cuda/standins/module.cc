#include "core/device/cuda/module.h"

#include <sanitizer/asan_interface.h>

#include <cstring>

#include "stream.h"

namespace singa::standin {
namespace {

// Shows AddressSanitizer what the pool has lent, in step with the queued work. A new tensor has all
// bits set, which is NaN in every floating type.
class WatchedBackend : public cuda::CudaBackend {
 public:
  using CudaBackend::CudaBackend;

  void* Allocate(size_t bytes) override {
    void* const memory = CudaBackend::Allocate(bytes);
    if (memory != nullptr) __asan_poison_memory_region(memory, bytes);
    return memory;
  }
  void NoteLent(void* memory, size_t bytes) override {
    queue_->Note([=] {
      __asan_unpoison_memory_region(memory, bytes);
      std::memset(memory, 0xFF, bytes);
    });
  }
  void NoteReturned(void* memory, size_t bytes) noexcept override {
    queue_->Note([=] { __asan_poison_memory_region(memory, bytes); });
  }
  size_t max_convolution_size() const override {
    const size_t limit = machine.settings.max_convolution_size;
    return limit != 0 ? limit : CudaBackend::max_convolution_size();
  }

 private:
  Stream* queue_ = Stream::Of(stream());
};

}  // namespace
}  // namespace singa::standin

const singa::BackendModule* SingaBackendModule() {
  static const singa::cuda::Module<singa::standin::WatchedBackend> module;
  return &module;
}
