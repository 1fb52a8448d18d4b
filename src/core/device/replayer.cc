#include "core/device/replayer.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/device/allocator.h"
#include "core/device/backend.h"

namespace singa {

bool InReplayedWork() { return Allocator::Scope::active(); }

Replayer::Replayer(std::shared_ptr<Device> device)
    : device_(std::move(device)), arena_(DeviceAccess::AllocatorOf(*device_)->NewArena()) {
  device_->ReleaseMemory();
}

Replayer::~Replayer() = default;

Replayer::Entry& Replayer::Find(std::vector<uint64_t> key, const std::vector<Tensor>& inputs) {
  constexpr size_t kMaxEntries = 8;
  for (const Tensor& x : inputs) {
    key.insert(key.end(), {x.nDim(), static_cast<uint64_t>(x.data_type())});
    key.insert(key.end(), x.shape().begin(), x.shape().end());
  }
  if (const auto found = std::ranges::find(entries_, key, &Entry::key); found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }
  if (entries_.size() == kMaxEntries) {  // Shapes keep changing. A new start keeps memory flat.
    entries_.clear();
    arena_ = DeviceAccess::AllocatorOf(*device_)->NewArena();
  }
  Entry entry = {std::move(key), {}, 0, nullptr};
  for (const Tensor& x : inputs) {  // The copy into them is the one that image layers would make.
    const Strides strides = x.nDim() == 4 ? ChannelsLastStrides(x.shape()) : Strides{};
    entry.inputs.push_back(Tensor::Uninitialized(x.shape(), device_, x.data_type(), strides));
  }
  return entries_.emplace_front(std::move(entry));
}

void Replayer::Run(std::vector<uint64_t> key, const std::vector<Tensor>& inputs, const Work& work) {
  Backend& backend = DeviceAccess::BackendOf(*device_);
  const std::scoped_lock lock(backend);  // No other thread's work may get into a recording.
  Entry& entry = Find(std::move(key), inputs);
  for (size_t i = 0; i < inputs.size(); ++i) entry.inputs[i].CopyData(inputs[i]);
  if (entry.recording) return entry.recording->Replay();

  const size_t segments = arena_->segment_count();
  const Allocator::Scope scope(arena_);
  if (segments > 0 && entry.settled_at == segments) {
    entry.recording = backend.Record([&] { work(entry.inputs); });
    return entry.recording->Replay();
  }
  work(entry.inputs);
  if (arena_->idle()) {
    entry.settled_at = arena_->segment_count() == segments ? segments : 0;
  } else {  // The work kept a tensor, which a replay would write over. That one keeps the arena.
    entries_.clear();
    arena_ = DeviceAccess::AllocatorOf(*device_)->NewArena();
  }
}

}  // namespace singa
