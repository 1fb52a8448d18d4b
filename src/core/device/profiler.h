#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "singa-like/core/device.h"

namespace singa {

/// Adds up the time of a device's operations by name.
class Profiler {
 public:
  bool active() const { return active_.load(std::memory_order_relaxed); }
  void Start();
  std::vector<OpTime> Stop();
  /// Runs `work` and waits for it. An operation within another counts for the outer one.
  void Time(Backend& backend, const char* op, const std::function<void()>& work);

 private:
  std::atomic<bool> active_ = false;
  std::mutex mutex_;
  std::map<std::string, OpTime> times_;
};

}  // namespace singa
