#include "core/device/profiler.h"

#include <algorithm>
#include <chrono>
#include <memory>

#include "core/device/backend.h"

namespace singa {

void Profiler::Start() {
  const std::scoped_lock lock(mutex_);
  times_.clear();
  active_ = true;
}

std::vector<OpTime> Profiler::Stop() {
  const std::scoped_lock lock(mutex_);
  active_ = false;
  std::vector<OpTime> times;
  times.reserve(times_.size());
  for (const auto& [op, time] : times_) times.push_back({op, time.calls, time.seconds});
  std::ranges::sort(times, std::greater{}, &OpTime::seconds);
  return times;
}

void Profiler::Time(Backend& backend, const char* op, const std::function<void()>& work) {
  thread_local bool timing = false;
  if (timing) return work();
  timing = true;
  const std::unique_ptr<bool, void (*)(bool*)> reset(&timing, [](bool* flag) { *flag = false; });

  backend.Synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  backend.Synchronize();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const std::scoped_lock lock(mutex_);
  OpTime& time = times_[op];
  ++time.calls;
  time.seconds += elapsed.count();
}

}  // namespace singa
