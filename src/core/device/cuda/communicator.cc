#include "core/device/cuda/communicator.h"

#ifdef SINGA_HAS_NCCL

#include <dlfcn.h>
#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <future>
#include <optional>
#include <utility>

#include "core/device/cuda/process_exit.h"
#include "core/group/transport.h"
#include "singa-like/core/log.h"

namespace singa::cuda {
namespace {

constexpr int kOldestNccl = 21403;  // 2.14.3, the first with calls that do not block.
constexpr std::chrono::milliseconds kWatchInterval(50);
constexpr std::chrono::seconds kAbortPatience(1);
/// A wait spins for this long, as CUDA's own do, and then sleeps between its polls.
constexpr std::chrono::milliseconds kSpinTime(10);

/// NCCL's functions. The library is large and few runs need it, so the module is not linked to it.
class Nccl {
 public:
  explicit Nccl(const char* name) : library_(Open(name)) {}

 private:
  template <class Function>
  static Function* Find(void* library, const char* name) {
    void* const address = dlsym(library, name);
    if (address == nullptr) throw Error(dlerror());
    return reinterpret_cast<Function*>(address);
  }
  static void* Open(const char* name) {
    void* const library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw Error(dlerror());
    int version = 0;
    Find<decltype(::ncclGetVersion)>(library, "ncclGetVersion")(&version);
    if (version < kOldestNccl || version / 10000 != NCCL_MAJOR) {
      const int major = version < 10000 ? 1000 : 10000;  // The code grew a digit after 2.8.
      throw Error(fmt::format("{} is of version {}.{}, but it must be {}.x from 2.14 on", name,
                              version / major, version % major / 100, NCCL_MAJOR));
    }
    return library;
  }

  void* library_;

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name to declare.
#define SINGA_NCCL_FUNCTION(member, name) \
  decltype(&(name)) member = Find<decltype(name)>(library_, #name)
  // NOLINTEND(bugprone-macro-parentheses)
  SINGA_NCCL_FUNCTION(get_unique_id, ncclGetUniqueId);
  SINGA_NCCL_FUNCTION(init_rank, ncclCommInitRankConfig);
  SINGA_NCCL_FUNCTION(all_reduce, ncclAllReduce);
  SINGA_NCCL_FUNCTION(get_async_error, ncclCommGetAsyncError);
  SINGA_NCCL_FUNCTION(abort, ncclCommAbort);
  SINGA_NCCL_FUNCTION(get_error_string, ncclGetErrorString);
  SINGA_NCCL_FUNCTION(get_last_error, ncclGetLastError);
#undef SINGA_NCCL_FUNCTION
};

const Nccl* LoadedNccl() {
  static const auto nccl = []() -> std::optional<Nccl> {
    const char* named = secure_getenv("SINGA_NCCL_LIBRARY");
    try {
      return Nccl(named != nullptr && *named != '\0' ? named : "libnccl.so.2");
    } catch (const Error& error) {
      Warn(fmt::format("NCCL cannot be used: {}", error.what()));
      return std::nullopt;
    }
  }();
  return nccl ? &*nccl : nullptr;
}

void CheckNccl(ncclResult_t result, const char* action) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  cudaGetLastError();
  const Nccl& nccl = *LoadedNccl();
  std::string message = fmt::format("NCCL: {} failed: {}", action, nccl.get_error_string(result));
  const char* detail = nccl.get_last_error(nullptr);
  if (detail != nullptr && *detail != '\0') message += fmt::format(" ({})", detail);
  // The other process knows the cause, so its message is the one to show.
  if (result == ncclRemoteError) throw PeerStopped(message);
  throw Error(message);
}

bool HasEnded(cudaError_t answer) {
  if (answer == cudaErrorNotReady) {
    cudaGetLastError();
    return false;
  }
  Check(answer, "waiting for a sum over the GPUs");
  return true;
}

}  // namespace

bool Communicator::IsAvailable() { return LoadedNccl() != nullptr; }

std::string Communicator::NewToken() {
  ncclUniqueId id = {};
  CheckNccl(LoadedNccl()->get_unique_id(&id), "ncclGetUniqueId");
  return {id.internal, sizeof id.internal};
}

Communicator::Communicator(const std::string& token, size_t rank, size_t size, int gpu,
                           cudaStream_t stream)
    : gpu_(gpu), stream_(stream) {
  ncclUniqueId id = {};
  Require(token.size() == sizeof id.internal, "a link's token has {} bytes, got {}",
          sizeof id.internal, token.size());
  Require(rank < size, "there is no process {} in a link of {}", rank, size);
  std::ranges::copy(token, id.internal);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  try {
    CheckNccl(LoadedNccl()->init_rank(&handle_, static_cast<int>(size), id, static_cast<int>(rank),
                                      &config),
              "ncclCommInitRankConfig");
    watcher_ = std::jthread([this](const std::stop_token& stop) { Watch(stop); });
  } catch (...) {
    Abort();
    throw;
  }
}

// ncclCommDestroy could wait for the other processes.
Communicator::~Communicator() {
  watcher_ = {};
  Abort();
}

void Communicator::Join(PeerWatch watch) {
  Perform([&] { watch_ = std::move(watch); });
}

void Communicator::QueueSum(Tensor& x) {
  void* const values = x.mutable_address();
  const ncclDataType_t type = x.data_type() == kFloat64 ? ncclFloat64 : ncclFloat32;
  Await([&] { return !in_progress_; });
  // Until NCCL has carried out the call, the sum is not on the stream.
  Perform([&] {
    CheckNccl(LoadedNccl()->all_reduce(values, values, x.Size(), type, ncclSum, handle_, stream_),
              "ncclAllReduce");
  });
}

void Communicator::AwaitSums(const std::function<cudaError_t()>& query) {
  Await([&] { return HasEnded(query()) || HasEnded(cudaStreamQuery(stream_)); });
}

void Communicator::RequireSound() {
  const std::scoped_lock lock(mutex_);
  LookForFailure();
  if (failure_) std::rethrow_exception(failure_);
}

void Communicator::Abort() noexcept {
  const std::scoped_lock lock(mutex_);
  AbortLocked();
}

void Communicator::Perform(const std::function<void()>& call) {
  {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (handle_ == nullptr || IsExiting())
      throw Error("NCCL: the link between the GPUs was given up");
    user_ = std::this_thread::get_id();
    called_ = std::chrono::steady_clock::now();
    try {
      call();
    } catch (...) {
      GiveUp();
      throw;
    }
  }
  Await([&] { return !in_progress_; });
}

void Communicator::Await(const std::function<bool()>& done) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    {
      const std::scoped_lock lock(mutex_);
      LookForFailure();
      if (failure_) std::rethrow_exception(failure_);
      try {
        if (done()) return;
        if (std::this_thread::get_id() == user_) watch_.require_others();
      } catch (...) {
        GiveUp();
        throw;
      }
    }
    if (std::chrono::steady_clock::now() - start < kSpinTime) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

void Communicator::Watch(const std::stop_token& stop) {
  UnlessExiting([&] { cudaSetDevice(gpu_); });  // Or NCCL's calls could start a context on GPU 0.
  std::condition_variable_any woken;
  std::unique_lock lock(mutex_);
  while (!woken.wait_for(lock, stop, kWatchInterval, [&] { return stop.stop_requested(); }))
    UnlessExiting([&] { LookForFailure(); });
}

void Communicator::LookForFailure() {
  in_progress_ = false;
  if (handle_ == nullptr || IsExiting()) return;
  try {
    ncclResult_t state = ncclSuccess;
    CheckNccl(LoadedNccl()->get_async_error(handle_, &state), "ncclCommGetAsyncError");
    CheckNccl(state, "a sum over the GPUs");
    in_progress_ = state == ncclInProgress;
    if (!called_ || std::chrono::steady_clock::now() - *called_ < watch_.timeout) return;
    if (in_progress_ || !HasEnded(cudaStreamQuery(stream_))) {
      throw Error(
          fmt::format("NCCL: another process has not answered for {:g} s; if it needs "
                      "longer, raise SINGA_MPI_TIMEOUT",
                      watch_.timeout.count()));
    }
    called_.reset();
  } catch (...) {
    GiveUp();
  }
}

void Communicator::GiveUp() noexcept {
  if (!failure_) failure_ = std::current_exception();
  AbortLocked();
}

// An abort ends the kernels at once, but may then wait until the other processes on
// this machine have aborted too. They cannot know to until this one has gone on and told them.
void Communicator::AbortLocked() noexcept {
  if (handle_ == nullptr || IsExiting()) return;
  const auto abort = [gpu = gpu_, handle = std::exchange(handle_, nullptr)] {
    cudaSetDevice(gpu);
    LoadedNccl()->abort(handle);
  };
  try {
    std::packaged_task<void()> task(abort);
    const std::future<void> ended = task.get_future();
    std::thread(std::move(task)).detach();
    ended.wait_for(kAbortPatience);
  } catch (const std::exception&) {  // There is no thread to be had.
    abort();
  }
  cudaGetLastError();
}

}  // namespace singa::cuda

#endif
