#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "calls.h"

namespace singa::standin {

using Work = std::function<void()>;

/// Runs nothing until the host waits, and then no more than it waits for. So a missing wait reads
/// old values, and a buffer that is reused too early is copied with its new ones.
class Stream : Resource {
 public:
  ~Stream() { RunUntil(position()); }
  static Stream* Of(cudaStream_t handle) { return reinterpret_cast<Stream*>(handle); }

  /// Queues work, or captures it. It fails unless the stream's GPU is the current one.
  cudaError_t Add(Work work);
  /// The same for the stand-ins' own work, which any thread may add at any time.
  void Note(Work work);

  /// Counts the work that was ever queued.
  uint64_t position() const { return done_ + queue_.size(); }
  /// For a host that waits.
  void RunUntil(uint64_t position);
  /// The same for work that the GPU gets on with by itself.
  void Advance(uint64_t position);
  /// The same, but it stops at work that stalls. Returns whether it got there.
  bool TryAdvance(uint64_t position);
  /// For work that waits for another process, and may be run again from its start.
  static void Stall();
  /// Whether stalled work is holding up a thread, and with it the machine's mutex.
  static bool IsStalled();
  /// Work for another stream, which makes that wait until this one is where it is now.
  Work Awaited() const;

  bool capturing() const { return captured_.has_value(); }
  void BeginCapture();
  /// Nothing, if the capture was spoilt.
  std::optional<std::vector<Work>> EndCapture();
  /// For calls that a capture forbids: whether this thread has one, which is then spoilt.
  static bool SpoilCapture();

 private:
  std::shared_ptr<Stream*> self_ = std::make_shared<Stream*>(this);
  int gpu_ = current_gpu;
  std::deque<Work> queue_;
  uint64_t done_ = 0;
  std::optional<std::vector<Work>> captured_;
  bool spoilt_ = false;
};

}  // namespace singa::standin
