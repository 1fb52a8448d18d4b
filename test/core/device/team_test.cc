#include "core/device/cpu/team.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "support/testing.h"

namespace singa::test {
namespace {

TEST(CpuTeam, DealsEachItemOnce) {
  for (const size_t parts : {1, 3, 16}) {
    for (const size_t count : {0, 2, 1000}) {
      std::vector<std::atomic<int>> calls(count);
      cpu::Team(16).Deal(
          count, parts, [&](size_t thread, size_t item) { calls[item] += thread < parts ? 1 : 2; });
      EXPECT_TRUE(std::ranges::all_of(calls, [](const auto& made) { return made == 1; }));
    }
  }
}

TEST(CpuTeam, DoesEachPartOnceWhateverTheirNumberAndNesting) {
  const cpu::Team team(8);
  for (size_t parts = 1; parts < 500; ++parts) {
    std::vector<int> visits(2 * parts);
    team.Split(visits.size(), 1 + (parts % 11), [&](cpu::Part outer) {
      team.Split(outer.end - outer.begin, 2, [&](cpu::Part inner) {
        for (size_t i = inner.begin; i < inner.end; ++i) ++visits[outer.begin + i];
      });
    });
    ASSERT_THAT(visits, testing::Each(1));
  }
}

/// Keeps a helper from running, as another program would, and returns who then does its part.
std::thread::id WorkerBesideAStoppedHelper() {
  const cpu::Team team(2);
  static std::atomic<bool> held;
  std::atomic<pthread_t> helper = pthread_self();
  team.Split(2, 2, [&, caller = pthread_self()](cpu::Part part) {
    if (part.index == 1) helper = pthread_self();
    while (helper == caller) std::this_thread::yield();
  });
  auto* const before = std::signal(SIGUSR1, [](int /*signal*/) {
    for (held = true; held;) sched_yield();
  });
  pthread_kill(helper, SIGUSR1);
  while (!held) std::this_thread::yield();
  std::thread::id second;
  team.Split(2, 2, [&](cpu::Part part) {
    if (part.index == 1) second = std::this_thread::get_id();
  });
  held = false;
  std::signal(SIGUSR1, before);
  return second;
}

TEST(CpuTeam, DoesNotWaitForAThreadThatHasNoCore) {
  if (std::getenv("OMP_PROC_BIND") != nullptr || std::getenv("OMP_PLACES") != nullptr)
    GTEST_SKIP() << "pinned threads are OpenMP's";
  EXPECT_EQ(WorkerBesideAStoppedHelper(), std::this_thread::get_id());
}

}  // namespace
}  // namespace singa::test
