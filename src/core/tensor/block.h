#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "core/device/allocator.h"

namespace singa {

/// A piece of a device's memory that tensors share.
class Block {
 public:
  Block(std::shared_ptr<Device> device, size_t bytes)
      : device_(std::move(device)),
        allocator_(Allocator::For(*device_)),
        memory_(allocator_->Allocate(bytes)),
        bytes_(bytes) {}
  /// Memory that `owner` holds.
  Block(std::shared_ptr<Device> device, void* memory, size_t bytes, std::shared_ptr<void> owner)
      : device_(std::move(device)),
        owner_(std::move(owner)),
        memory_(static_cast<std::byte*>(memory)),
        bytes_(bytes) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    if (allocator_) allocator_->Release(memory_);
  }

  const std::shared_ptr<Device>& device() const { return device_; }
  bool is_wrapped() const { return allocator_ == nullptr; }
  size_t bytes() const { return bytes_; }
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  const std::byte* memory() const { return memory_; }
  std::byte* mutable_memory() {
    version_.fetch_add(1, std::memory_order_relaxed);
    return memory_;
  }

 private:
  std::shared_ptr<Device> device_;
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<void> owner_;
  std::byte* memory_;
  size_t bytes_;
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace singa
