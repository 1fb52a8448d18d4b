// The GIL. A thread that runs the library without it may hold locks, which a forked child could
// never take, and use statics, which an exit destroys. So both wait until it is back at the GIL.
#pragma once

#include <Python.h>

namespace singa::python {

/// Holds the GIL while it lives, on any thread.
class Gil {
 public:
  Gil();
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil();

 private:
  bool was_working_;
  PyGILState_STATE state_;
};

/// Releases the GIL while it lives.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

/// Makes forks and the exit wait. Call it once.
void GuardForkAndExit();

}  // namespace singa::python
