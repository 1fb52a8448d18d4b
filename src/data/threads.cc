#include "data/threads.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <sstream>
#include <system_error>
#include <thread>
#include <vector>

#include "data/run_ahead.h"

namespace singa {

// Not a device's threads: these may wait for the disk, and must not spin when they are done.
void ForEachOnThreads(size_t count, size_t threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t failed = count;
  std::exception_ptr failure;
  // Items are taken in order, so all that come before a failed one are finished.
  const auto run = [&] {
    for (size_t i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (i > failed) return;
        failed = i;
        failure = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min(ThreadsOrCores(threads), count))
        helpers.emplace_back(run);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do it all.
    }
    run();
  }
  if (failure) std::rethrow_exception(failure);
}

void ForOwnFiles(const Group& group, size_t count, size_t threads,
                 const std::function<void(size_t)>& work) {
  ForEachOnThreads(count, threads, [&](size_t i) {
    if (ReaderOf(i, group) == group.rank()) work(i);
  });
}

void ShareFindings(Group& group, std::vector<std::string>* findings) {
  if (group.size() == 1) return;
  std::string mine;
  for (size_t i = group.rank(); i < findings->size(); i += group.size())
    mine += (*findings)[i] + '\0';
  for (size_t reader = 0; reader < group.size(); ++reader) {
    std::istringstream theirs(group.Broadcast(mine, reader));
    for (size_t i = reader; i < findings->size(); i += group.size())
      std::getline(theirs, (*findings)[i], '\0');
  }
}

}  // namespace singa
