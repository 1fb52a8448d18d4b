#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <utility>

#include "singa-like/core/platform.h"

namespace singa {

/// Gives make(i) for i below `count`. If `ahead`, other threads make the next few meanwhile, so at
/// most that many results exist at a time. An error is thrown when its result is asked for.
template <class Result>
class RunAhead {
 public:
  RunAhead(size_t count, bool ahead, std::function<Result(size_t)> make)
      : count_(count),
        depth_(ahead ? std::clamp(Platform::AllowedCores(), 2, 16) : 0),
        make_(std::move(make)) {}
  RunAhead(const RunAhead&) = delete;
  RunAhead& operator=(const RunAhead&) = delete;
  ~RunAhead() = default;

  /// It is quickest in rising order.
  Result Get(size_t i) {
    if (depth_ == 0) return make_(i);
    if (i != first_) queue_.clear();
    for (size_t next = i + queue_.size(); next <= i + depth_ && next < count_; ++next) {
      queue_.push_back(std::async(std::launch::async, std::cref(make_), next));
    }
    std::future<Result> result = std::move(queue_.front());
    queue_.pop_front();
    first_ = i + 1;
    return result.get();
  }

 private:
  size_t count_, depth_;
  std::function<Result(size_t)> make_;
  size_t first_ = 0;
  std::deque<std::future<Result>> queue_;  // Last, so that its threads end before make_ does.
};

}  // namespace singa
