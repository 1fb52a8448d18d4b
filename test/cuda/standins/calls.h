// What the stand-ins of all the libraries share.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "machine.h"

namespace singa::standin {

/// A test sets the machine of a program that it starts through the environment.
inline Machine machine = [] {
  Machine made;
  const auto read = [](const char* name, auto& setting) {
    if (const char* text = std::getenv(name)) setting = std::atoi(text);
  };
  read("SINGA_STANDIN_GPUS", made.settings.gpus);
  read("SINGA_STANDIN_NCCL_VERSION", made.settings.nccl_version);
  read("SINGA_STANDIN_FAILING_SUM", made.settings.failing_sum);
  read("SINGA_STANDIN_REFUSED_SUM", made.settings.refused_sum);
  read("SINGA_STANDIN_ABORT_WAITS", made.settings.abort_waits);
  return made;
}();
/// Guards all that the stand-ins hold, and is held while queued work runs.
inline std::recursive_mutex machine_mutex;

inline thread_local int current_gpu = 0;
inline thread_local cudaError_t last_error = cudaSuccess;

/// Each library unloads in an exit handler that its first call registers.
struct Library {
  void RequireLoaded() const {
    if (!unloaded) return;
    std::fputs("stand-ins: a library was called after it had unloaded\n", stderr);
    std::_Exit(cudaErrorCudartUnloading);
  }
  std::atomic<bool> unloaded = false;
};
inline thread_local const Library* last_entered = nullptr;

/// Begins each call of the library whose calls return a Status.
template <class Status>
void Enter() {
  static Library library;
  [[maybe_unused]] static const int once = std::atexit([] { library.unloaded = true; });
  library.RequireLoaded();
  last_entered = &library;
}

/// Returns body(), unless this is the call that a test wants to fail.
template <class Status, class Body>
Status Call(Status failure, Status out_of_memory, const Body& body) {
  Enter<Status>();
  const std::scoped_lock lock(machine_mutex);
  MachineSettings& settings = machine.settings;
  if (settings.calls_until_failure > 0 && --settings.calls_until_failure == 0) {
    return settings.failure_is_for_memory ? out_of_memory : failure;
  }
  return body();
}

/// The same for the runtime, which keeps an error until cudaGetLastError.
template <class Body>
cudaError_t RuntimeCall(const Body& body) {
  const cudaError_t status = Call(cudaErrorUnknown, cudaErrorMemoryAllocation, body);
  if (status != cudaSuccess) last_error = status;
  return status;
}

/// The base of what a handle points to.
struct Resource {
  Resource() { ++machine.counts.resources; }
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  ~Resource() {
    if (maker != nullptr) maker->RequireLoaded();
    --machine.counts.resources;
  }
  const Library* maker = last_entered;
};

template <class Handle>
void Destroy(Handle* handle) {
  const std::scoped_lock lock(machine_mutex);
  delete handle;
}

}  // namespace singa::standin
