#pragma once

#include <exception>
#include <mutex>
#include <string>
#include <thread>

#include "core/device/cuda/status.h"
#include "singa-like/core/tensor.h"

struct ncclComm;

namespace singa::cuda {

/// One process's end of an NCCL communicator. Only builds with SINGA_HAS_NCCL define it.
///
/// A sum whose connection breaks never ends, and holds up every call that waits for the GPU. So a
/// thread watches for such errors and aborts the sums, whose results are then undefined.
class Communicator {
 public:
  /// The first call loads NCCL, and warns if that fails. The rest is only for when it is true.
  static bool IsAvailable();
  static std::string NewToken();

  /// Waits for the other processes. `gpu` must be the current one.
  Communicator(const std::string& token, size_t rank, size_t size, int gpu);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  void QueueSum(Tensor& x, cudaStream_t stream);
  /// Throws if a sum has failed. It does not wait for those that are queued.
  void RequireSound();
  void Abort() noexcept;

 private:
  void Watch(const std::stop_token& stop);
  // These need the mutex.
  void LookForFailure();
  void AbortLocked() noexcept;

  int gpu_;
  std::mutex mutex_;
  ncclComm* handle_ = nullptr;  // Null once it is aborted.
  std::exception_ptr failure_;
  std::jthread watcher_;
};

}  // namespace singa::cuda
