#include "native/gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "native/object.h"
#include "singa-like/core/log.h"

namespace singa::python {
namespace {

using namespace std::chrono_literals;

// The threads that are in the library without the GIL, and those that are about to fork. Only the
// GIL's holder adds itself to either.
std::atomic<int> workers = 0;
std::atomic<int> forkers = 0;
thread_local PyThreadState* worker_state = nullptr;  // Null unless this thread is a worker.
thread_local bool forking = false;

[[noreturn]] void SleepForGood() {
  for (;;) pause();
}

// At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding it, which is
// an abort in a destructor. The thread sleeps for good instead, as in later versions. To catch the
// unwinding would be an abort too, within a handler; and inlined in a destructor, the guard may be
// left out.
template <class Call>
[[gnu::noinline]] void RunOrSleep(const Call& call) {
  struct Guard {
    ~Guard() {
      if (!returned) SleepForGood();
    }
    bool returned = false;
  } guard;
  call();
  guard.returned = true;
}

void Retake(PyThreadState* state) {
  RunOrSleep([state] { PyEval_RestoreThread(state); });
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
  // A fork that the exit has cut short never ends.
  if (!forking && Py_IsInitialized() != 0) AwaitNone(forkers, NapWithoutGil);
  ++workers;
  worker_state = PyEval_SaveThread();
}

void StopWorking() {
  --workers;
  Retake(std::exchange(worker_state, nullptr));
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
  workers = worker_state != nullptr ? 1 : 0;
}

}  // namespace

void DropReference(PyObject* object) {
  RunOrSleep([object] { Py_DECREF(object); });
}

// PyGILState_Ensure crashes once Python has ended, so a worker goes back by the state that it left.
Gil::Gil() : before_exit_(Py_IsInitialized() != 0) {
  if (worker_state != nullptr) {
    StopWorking();
    return;
  }
  if (!before_exit_ && PyGILState_GetThisThreadState() == nullptr) SleepForGood();
  RunOrSleep([this] { ensured_ = PyGILState_Ensure(); });
}

Gil::~Gil() {
  // Another thread has begun the exit, so Python is unwinding this one, which has lost the GIL.
  if (before_exit_ && Py_IsInitialized() == 0) SleepForGood();
  if (ensured_) {
    PyGILState_Release(*ensured_);
  } else {
    StartWorking();
  }
}

WithoutGil::WithoutGil() { StartWorking(); }
WithoutGil::~WithoutGil() { StopWorking(); }

void GuardForkAndExit() {
  static PyMethodDef hook = {"await_workers", BeforeFork, METH_NOARGS, nullptr};
  const Object os = Own(PyImport_ImportModule("os"));
  const Object add = Own(PyObject_GetAttrString(os.get(), "register_at_fork"));
  const Object keywords = Own(Py_BuildValue("{sN}", "before", PyCFunction_New(&hook, nullptr)));
  Own(PyObject_VectorcallDict(add.get(), nullptr, 0, keywords.get()));
  pthread_atfork(nullptr, AfterForkInParent, AfterForkInChild);
  Py_AtExit([] {
    SetWarningHandler(nullptr);  // Ours would wait for the GIL for good.
    AwaitNone(workers, Nap);
  });
}

}  // namespace singa::python
