#include "core/device/cuda/process_exit.h"

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "singa-like/core/error.h"

namespace singa::cuda {
namespace {

std::mutex exit_mutex;
std::atomic<bool> exit_has_begun = false;
std::atomic<bool> runtime_is_gone = false;

void NoteExit() {
  const std::scoped_lock lock(exit_mutex);
  exit_has_begun = true;
}

void NoteUnloading() {
  NoteExit();
  runtime_is_gone = true;
}

}  // namespace

void WatchForUnloading() { [[maybe_unused]] static const int kOnce = std::atexit(NoteUnloading); }

// The newest exit handler runs first. One that is registered as a thread ends is newer than those
// of all the libraries that the thread started, and exit() ends its own thread before it runs any.
void WatchForExit() {
  struct ThreadEnd {
    ~ThreadEnd() { [[maybe_unused]] const int failed = std::atexit(NoteExit); }
  };
  thread_local const ThreadEnd kEnd;
}

bool IsExiting() { return exit_has_begun; }

void UnlessExiting(const std::function<void()>& work) {
  const std::scoped_lock lock(exit_mutex);
  if (!exit_has_begun) work();
}

bool HasUnloaded() { return runtime_is_gone; }

void RequireRuntime() {
  if (HasUnloaded()) {
    throw Error("CUDA has unloaded, as the process is ending; use the GPU before main returns");
  }
}

}  // namespace singa::cuda
