#include "core/device/cpu/team.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "core/device/cpu/crew.h"
#include "singa-like/core/error.h"
#include "singa-like/core/platform.h"

namespace singa::cpu {
namespace {

/// Where the user has had OpenMP pin the calling thread, threads of our own would inherit its one
/// core.
bool OpenMpHasTheCores() {
  static const bool pinned = omp_get_proc_bind() != omp_proc_bind_false;
  return pinned;
}

thread_local bool in_team = false;

}  // namespace

size_t Team::threads() const { return in_team ? 1 : threads_; }

Team::Team(int threads) : threads_(threads == 0 ? Platform::AllowedCores() : threads) {
  constexpr int kMaxThreads = 1024;  // OpenMP ends the process when it cannot start one.
  Require(0 <= threads && threads <= kMaxThreads,
          "threads must be from 1 to {}, or 0 for the cores allowed, got {}", kMaxThreads, threads);
  // A forked child has none of OpenMP's threads, and would wait for them for ever.
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  });
}

void Team::Run(size_t count, size_t parts, const void* work,
               void (*call)(const void*, Part)) const {
  if (parts == 1) return call(work, {0, 0, count});
  const size_t shares = std::min(parts, threads_);
  const auto do_share = [&](size_t share) {
    const bool outer = std::exchange(in_team, true);
    for (size_t i = share; i < parts; i += shares) call(work, Part::Of(count, parts, i));
    in_team = outer;
  };
  if (!OpenMpHasTheCores()) {
    return Crew::Run(shares, {&do_share, [](const void* erased, size_t share) {
                                (*static_cast<decltype(&do_share)>(erased))(share);
                              }});
  }
  // The team keeps its size whatever the parts: OpenMP would end the spare threads.
#pragma omp parallel for schedule(static, 1) num_threads(threads_)
  for (size_t share = 0; share < shares; ++share) do_share(share);
}

void Team::RunDealt(size_t count, size_t parts, const void* work,
                    void (*call)(const void*, size_t, size_t)) const {
  struct alignas(64) Counter {
    std::atomic<size_t> taken = 0;
  };
  std::vector<Counter> counters(parts);
  Split(parts, parts, [&](Part own) {
    for (size_t turn = 0; turn < parts; ++turn) {
      const Part stretch = Part::Of(count, parts, (own.index + turn) % parts);
      std::atomic<size_t>& taken = counters[stretch.index].taken;
      while (stretch.begin + taken.load(std::memory_order_relaxed) < stretch.end) {
        const size_t item = stretch.begin + taken.fetch_add(1, std::memory_order_relaxed);
        if (item < stretch.end) call(work, own.index, item);
      }
    }
  });
}

}  // namespace singa::cpu
