#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <utility>

#include "singa-like/core/platform.h"

namespace singa {

/// A setting of threads, in which 0 stands for the cores allowed.
inline size_t ThreadsOrCores(size_t threads) {
  return threads > 0 ? threads : Platform::AllowedCores();
}

/// Gives make(i) for i below `count`. With several `threads`, at most that many make the next
/// results meanwhile, one each. An error is thrown when its result is asked for.
template <class Result>
class RunAhead {
 public:
  RunAhead(size_t count, size_t threads, std::function<Result(size_t)> make)
      : count_(count), depth_(std::min(threads, kMaxDepth)), make_(std::move(make)) {}
  RunAhead(const RunAhead&) = delete;
  RunAhead& operator=(const RunAhead&) = delete;
  ~RunAhead() = default;

  /// It is quickest in rising order.
  Result Get(size_t i) {
    if (depth_ < 2) return make_(i);
    if (i != first_) queue_.clear();
    first_ = i;
    Fill();
    std::future<Result> result = std::move(queue_.front());
    queue_.pop_front();
    ++first_;
    result.wait();
    Fill();
    return result.get();
  }

 private:
  static constexpr size_t kMaxDepth = 32;  // Each result that waits takes memory.

  void Fill() {
    while (queue_.size() < depth_ && first_ + queue_.size() < count_) {
      // It is deferred only if no thread can be started.
      queue_.push_back(std::async(std::launch::async | std::launch::deferred, std::cref(make_),
                                  first_ + queue_.size()));
    }
  }

  size_t count_, depth_;
  std::function<Result(size_t)> make_;
  size_t first_ = 0;
  std::deque<std::future<Result>> queue_;  // Last, so that its threads end before make_ does.
};

}  // namespace singa
