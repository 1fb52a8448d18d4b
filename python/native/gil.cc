#include "native/gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "native/object.h"

namespace singa::python {
namespace {

using namespace std::chrono_literals;

// The threads that are in the library without the GIL, and those that are about to fork. Only the
// GIL's holder adds itself to either.
std::atomic<int> workers = 0;
std::atomic<int> forkers = 0;
thread_local bool working = false;
thread_local bool forking = false;

// Returns what it was before.
bool SetWorking(bool now) {
  const bool before = std::exchange(working, now);
  if (now != before) workers += now ? 1 : -1;
  return before;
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

void Retake(PyThreadState* state) {
  TakeOrSleep([state] { PyEval_RestoreThread(state); });
}

void Nap() { std::this_thread::sleep_for(100us); }

void NapWithoutGil() {
  PyThreadState* const state = PyEval_SaveThread();
  Nap();
  Retake(state);
}

// The limit is for a thread that is blocked, as on a pipe that only the child will write.
void AwaitNone(const std::atomic<int>& threads, void (*nap)()) {
  if (threads == 0) return;
  const auto limit = std::chrono::steady_clock::now() + 10s;
  while (threads > 0 && std::chrono::steady_clock::now() < limit) nap();
}

void StartWorking() {
  if (!forking) AwaitNone(forkers, NapWithoutGil);
  SetWorking(true);
}

// A hook of Python's, since those run before any of pthread_atfork's. LLVM's OpenMP takes a lock in
// its own, without which a worker cannot finish.
PyObject* BeforeFork(PyObject* /*self*/, PyObject* /*arguments*/) {
  if (!std::exchange(forking, true)) ++forkers;
  AwaitNone(workers, Nap);
  Py_RETURN_NONE;
}

void AfterForkInParent() {
  if (std::exchange(forking, false)) --forkers;
}

void AfterForkInChild() {
  forking = false;
  forkers = 0;
  workers = working ? 1 : 0;
}

}  // namespace

Gil::Gil() : was_working_(SetWorking(false)), state_(TakeOrSleep(PyGILState_Ensure)) {}

Gil::~Gil() {
  if (was_working_) StartWorking();
  PyGILState_Release(state_);
}

WithoutGil::WithoutGil() {
  StartWorking();
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  SetWorking(false);
  Retake(state_);
}

void GuardForkAndExit() {
  static PyMethodDef hook = {"await_workers", BeforeFork, METH_NOARGS, nullptr};
  const Object os = Own(PyImport_ImportModule("os"));
  const Object add = Own(PyObject_GetAttrString(os.get(), "register_at_fork"));
  const Object keywords = Own(Py_BuildValue("{sN}", "before", PyCFunction_New(&hook, nullptr)));
  Own(PyObject_VectorcallDict(add.get(), nullptr, 0, keywords.get()));
  pthread_atfork(nullptr, AfterForkInParent, AfterForkInChild);
  Py_AtExit([] { AwaitNone(workers, Nap); });
}

}  // namespace singa::python
