#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "core/device/cuda/status.h"
#include "core/device/watched_link.h"
#include "singa-like/core/tensor.h"

struct ncclComm;

namespace singa::cuda {

/// One process's end of an NCCL communicator. Only builds with SINGA_HAS_NCCL define it.
///
/// A sum that lacks a process never ends, and within one machine NCCL does not report that. So no
/// call of NCCL blocks, and every wait polls the PeerWatch. CUDA may still hold the host in any
/// call, as when its queue is full, so a thread looks out for NCCL's errors and the timeout too.
/// Either aborts the sums, whose results are then undefined.
class Communicator {
 public:
  /// The first call loads NCCL, and warns if that fails. The rest is only for when it is true.
  static bool IsAvailable();
  static std::string NewToken();

  /// `gpu` must be the current one. The sums run on `stream`.
  Communicator(const std::string& token, size_t rank, size_t size, int gpu, cudaStream_t stream);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  void Join(PeerWatch watch);
  /// The first waits for the other processes, as NCCL connects only then.
  void QueueSum(Tensor& x);
  /// Returns when the sums have ended or `query` succeeds, and throws if they have failed.
  void AwaitSums(const std::function<cudaError_t()>& query);
  /// Throws if a sum has failed. It does not wait for those that are queued.
  void RequireSound();
  void Abort() noexcept;

 private:
  /// Makes a call, and waits until NCCL has carried it out.
  void Perform(const std::function<void()>& call);
  /// `done` is called with the mutex held.
  void Await(const std::function<bool()>& done);
  void Watch(const std::stop_token& stop);
  // These need the mutex.
  void LookForFailure();
  /// Keeps the exception that is being handled, unless there was an earlier one, and aborts.
  void GiveUp() noexcept;
  void AbortLocked() noexcept;

  int gpu_;
  cudaStream_t stream_;
  std::mutex mutex_;            // It is never held during a wait.
  ncclComm* handle_ = nullptr;  // Null once it is aborted.
  bool in_progress_ = false;    // NCCL is at work on the last call, and takes no other.
  PeerWatch watch_;
  std::thread::id user_;
  /// When the last call was made, unless its work is known to be done.
  std::optional<std::chrono::steady_clock::time_point> called_;
  std::exception_ptr failure_;
  std::jthread watcher_;
};

}  // namespace singa::cuda
