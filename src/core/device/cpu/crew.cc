#include "core/device/cpu/crew.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace singa::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

// How long a thread polls before it sleeps. A helper stays awake between the operations of a step,
// since waking it takes longer than many of them do. A caller that sleeps frees its core for the
// helper that it waits for, in case that one has lost its own.
constexpr microseconds kPatienceForWork(2000);
constexpr microseconds kPatienceForHelper(200);

void Relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Waits for `ready` without sleeping, and returns whether it came in time. It yields all along, so
/// a helper that shares its core gives that up between shares, and is not deprived of it within
/// one.
template <class Ready>
bool Poll(microseconds patience, const Ready& ready) {
  constexpr int kLooksPerYield = 16;
  if (ready()) return true;
  for (const Clock::time_point end = Clock::now() + patience; Clock::now() < end;) {
    std::this_thread::yield();
    for (int i = 0; i < kLooksPerYield; ++i) {
      if (ready()) return true;
      Relax();
    }
  }
  return false;
}

// Whether this thread does all shares of a task by itself: a helper does, as does a caller that is
// within a task or whose crew has ended.
thread_local bool works_alone = false;
thread_local Crew crew;

}  // namespace

class Crew::Helper {
 public:
  Helper() : thread_([this] { Serve(); }) {}
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() {
    Announce(State::kDismissed);
    thread_.join();
  }

  void Offer(Task task, size_t share) {
    task_ = task;
    share_ = share;
    Announce(State::kOffered);
  }
  /// Returns false if the helper has begun the share.
  bool TakeBack() { return Answer(State::kIdle); }
  void AwaitEnd() {
    Await(kPatienceForHelper, [&] { return state_ == State::kIdle; });
  }

 private:
  enum class State { kIdle, kOffered, kWorking, kDismissed };

  void Serve() {
    works_alone = true;
    while (state_ != State::kDismissed) {
      Await(kPatienceForWork, [&] { return state_ != State::kIdle; });
      if (!Answer(State::kWorking)) continue;
      task_.call(task_.data, share_);
      Announce(State::kIdle);
    }
  }

  /// Of the caller and the helper, only the first to answer an offer succeeds.
  bool Answer(State next) {
    State offered = State::kOffered;
    return state_ == offered && state_.compare_exchange_strong(offered, next);
  }

  // All atomic accesses are sequentially consistent, so either the sleeper sees the new state, or
  // the announcer sees the sleeper.

  void Announce(State state) {
    state_ = state;
    if (sleepers_ == 0) return;
    {
      const std::scoped_lock until_it_waits(mutex_);
    }
    changed_.notify_all();
  }

  template <class Ready>
  void Await(microseconds patience, const Ready& ready) {
    while (!Poll(patience, ready)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      if (!ready()) changed_.wait(lock);  // Even for an offer that is gone, it polls again.
      --sleepers_;
    }
  }

  alignas(64) std::atomic<State> state_ = State::kIdle;
  std::atomic<int> sleepers_ = 0;
  Task task_ = {};
  size_t share_ = 0;
  alignas(64) std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;
};

Crew::~Crew() { works_alone = true; }

void Crew::Run(size_t shares, Task task) {
  if (works_alone || shares <= 1) {
    for (size_t share = 0; share < shares; ++share) task.call(task.data, share);
    return;
  }
  // A forked child has none of the threads, and their locks may be held, so it forgets them.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    if (works_alone) return;
    for (auto& helper : crew.helpers_) [[maybe_unused]]
      const Helper* forgotten = helper.release();
    crew.helpers_.clear();
  });
  crew.Hire(shares - 1);
  works_alone = true;
  crew.Share(shares, task);
  works_alone = false;
}

void Crew::Hire(size_t count) {
  try {
    while (helpers_.size() < count) helpers_.push_back(std::make_unique<Helper>());
  } catch (const std::system_error&) {
    return;  // The caller does their shares.
  }
}

void Crew::Share(size_t shares, Task task) {
  // A share stays with one helper from task to task, and so does its data in that core's cache.
  const size_t offers = std::min(shares - 1, helpers_.size());
  for (size_t i = 0; i < offers; ++i) helpers_[i]->Offer(task, i + 1);
  task.call(task.data, 0);
  for (size_t share = 1; share < shares; ++share) {
    if (share > offers || helpers_[share - 1]->TakeBack()) task.call(task.data, share);
  }
  for (size_t i = 0; i < offers; ++i) helpers_[i]->AwaitEnd();
}

}  // namespace singa::cpu
