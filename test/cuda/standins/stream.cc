#include "stream.h"

#include <chrono>
#include <thread>
#include <utility>

#include "gpu_memory.h"

namespace singa::standin {
namespace {

thread_local Stream* captured_here = nullptr;
thread_local bool only_trying = false;
std::atomic<bool> is_stalled = false;
struct NotYet {};

}  // namespace

cudaError_t Stream::Add(Work work) {
  if (gpu_ != current_gpu) return cudaErrorInvalidResourceHandle;
  if (!captured_) {
    if (queue_.size() >= machine.settings.queue_length) RunUntil(position());
    queue_.push_back(std::move(work));
    return cudaSuccess;
  }
  // Another thread's work would become part of the graph.
  if (captured_here != this) spoilt_ = true;
  captured_->push_back(std::move(work));
  return spoilt_ ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

void Stream::Note(Work work) {
  const std::scoped_lock lock(machine_mutex);
  captured_here == this ? captured_->push_back(std::move(work)) : queue_.push_back(std::move(work));
}

void Stream::RunUntil(uint64_t position) {
  if (done_ < position) ++machine.counts.waits;
  Advance(position);
}

// A stream that is gone has run all its work.
Work Stream::Awaited() const {
  return [self = std::weak_ptr(self_), now = position()] {
    if (const auto stream = self.lock()) (*stream)->Advance(now);
  };
}

void Stream::Advance(uint64_t position) {
  if (done_ >= position) return;
  const MemoryAccess access;
  for (; done_ < position; ++done_) {
    queue_.front()();
    queue_.pop_front();
  }
}

bool Stream::TryAdvance(uint64_t position) {
  only_trying = true;
  try {
    Advance(position);
  } catch (const NotYet&) {
  }
  only_trying = false;
  return done_ >= position;
}

void Stream::Stall() {
  if (only_trying) throw NotYet();
  is_stalled = true;
  std::this_thread::sleep_for(std::chrono::microseconds(50));
  is_stalled = false;
}

bool Stream::IsStalled() { return is_stalled; }

void Stream::BeginCapture() {
  captured_.emplace();
  spoilt_ = false;
  captured_here = this;
}

std::optional<std::vector<Work>> Stream::EndCapture() {
  captured_here = nullptr;
  auto work = std::exchange(captured_, std::nullopt);
  if (spoilt_) return std::nullopt;
  return work;
}

bool Stream::SpoilCapture() {
  if (captured_here != nullptr) captured_here->spoilt_ = true;
  return captured_here != nullptr;
}

}  // namespace singa::standin
