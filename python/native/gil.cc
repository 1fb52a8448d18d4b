#include "native/gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace singa::python {
namespace {

// The threads that are in the library without the GIL. Only the GIL's holder adds itself.
std::atomic<int> workers = 0;
thread_local bool working = false;

// Returns what it was before.
bool SetWorking(bool now) {
  const bool before = working;
  working = now;
  if (now != before) workers += now ? 1 : -1;
  return before;
}

// No new work starts meanwhile, since no other thread can get the GIL. The limit is for a call that
// is blocked, as on a pipe that only the child will write.
void AwaitWorkers() {
  using namespace std::chrono_literals;
  const auto limit = std::chrono::steady_clock::now() + 10s;
  while (workers > 0 && std::chrono::steady_clock::now() < limit)
    std::this_thread::sleep_for(100us);
}

// At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding it, which is
// an abort in a destructor. The thread sleeps for good instead, as in later versions.
template <class Take>
auto TakeOrSleep(const Take& take) {
  try {
    return take();
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace

Gil::Gil() : was_working_(SetWorking(false)), state_(TakeOrSleep(PyGILState_Ensure)) {}

Gil::~Gil() {
  SetWorking(was_working_);
  PyGILState_Release(state_);
}

WithoutGil::WithoutGil() {
  SetWorking(true);
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  SetWorking(false);
  TakeOrSleep([this] { PyEval_RestoreThread(state_); });
}

void GuardForkAndExit() {
  const auto before = [] {
    if (PyGILState_Check() != 0) AwaitWorkers();
  };
  pthread_atfork(before, nullptr, [] { workers = working ? 1 : 0; });
  Py_AtExit(AwaitWorkers);
}

}  // namespace singa::python
