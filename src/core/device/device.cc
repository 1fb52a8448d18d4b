#include "singa-like/core/device.h"

#include <mutex>
#include <utility>

#include "core/device/allocator.h"
#include "core/device/backend.h"
#include "core/device/profiler.h"

namespace singa {

Device::Device(std::shared_ptr<Backend> backend)
    : backend_(std::move(backend)),
      allocator_(std::make_shared<Allocator>(backend_)),
      profiler_(std::make_unique<Profiler>()) {}

Device::~Device() = default;

const std::string& Device::name() const { return backend_->name(); }
std::string Device::description() const { return backend_->description(); }
bool Device::is_host() const { return backend_->is_host(); }
MemoryUse Device::memory_use() const { return allocator_->use(); }

size_t Device::available_bytes() const {
  const std::scoped_lock lock(*backend_);
  return backend_->available_bytes();
}

void Device::Sync() {
  const std::scoped_lock lock(*backend_);
  backend_->Synchronize();
}

void Device::ReleaseMemory() { allocator_->Trim(); }
void Device::StartProfile() { profiler_->Start(); }
std::vector<OpTime> Device::StopProfile() { return profiler_->Stop(); }

}  // namespace singa
