#include "core/device/cuda/communicator.h"

#ifdef SINGA_HAS_NCCL

#include <dlfcn.h>
#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <optional>
#include <utility>

#include "core/group/transport.h"
#include "singa-like/core/log.h"

namespace singa::cuda {
namespace {

constexpr int kOldestNccl = 21304;  // 2.13.4, the first with ncclGetLastError and ncclRemoteError.
constexpr std::chrono::milliseconds kWatchInterval(50);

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
      throw Error(fmt::format("{} is of version {}.{}, but it must be {}.x from 2.13 on", name,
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
  SINGA_NCCL_FUNCTION(init_rank, ncclCommInitRank);
  SINGA_NCCL_FUNCTION(all_reduce, ncclAllReduce);
  SINGA_NCCL_FUNCTION(get_async_error, ncclCommGetAsyncError);
  SINGA_NCCL_FUNCTION(abort, ncclCommAbort);
  SINGA_NCCL_FUNCTION(destroy, ncclCommDestroy);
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
  if (result == ncclSuccess) return;
  cudaGetLastError();
  const Nccl& nccl = *LoadedNccl();
  std::string message = fmt::format("NCCL: {} failed: {}", action, nccl.get_error_string(result));
  const char* detail = nccl.get_last_error(nullptr);
  if (detail != nullptr && *detail != '\0') message += fmt::format(" ({})", detail);
  // The other process knows the cause, so its message is the one to show.
  if (result == ncclRemoteError) throw PeerStopped(message);
  throw Error(message);
}

}  // namespace

bool Communicator::IsAvailable() { return LoadedNccl() != nullptr; }

std::string Communicator::NewToken() {
  ncclUniqueId id = {};
  CheckNccl(LoadedNccl()->get_unique_id(&id), "ncclGetUniqueId");
  return {id.internal, sizeof id.internal};
}

Communicator::Communicator(const std::string& token, size_t rank, size_t size, int gpu)
    : gpu_(gpu) {
  ncclUniqueId id = {};
  Require(token.size() == sizeof id.internal, "a link's token has {} bytes, got {}",
          sizeof id.internal, token.size());
  Require(rank < size, "there is no process {} in a link of {}", rank, size);
  std::ranges::copy(token, id.internal);
  CheckNccl(LoadedNccl()->init_rank(&handle_, static_cast<int>(size), id, static_cast<int>(rank)),
            "ncclCommInitRank");
  try {
    watcher_ = std::jthread([this](const std::stop_token& stop) { Watch(stop); });
  } catch (...) {
    Abort();
    throw;
  }
}

Communicator::~Communicator() {
  watcher_ = {};
  if (handle_ != nullptr) LoadedNccl()->destroy(handle_);
  cudaGetLastError();
}

void Communicator::QueueSum(Tensor& x, cudaStream_t stream) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (handle_ == nullptr) throw Error("NCCL: the link between the GPUs was given up");
  void* const values = x.mutable_address();
  const ncclDataType_t type = x.data_type() == kFloat64 ? ncclFloat64 : ncclFloat32;
  CheckNccl(LoadedNccl()->all_reduce(values, values, x.Size(), type, ncclSum, handle_, stream),
            "ncclAllReduce");
}

void Communicator::RequireSound() {
  const std::lock_guard lock(mutex_);
  LookForFailure();
  if (failure_) std::rethrow_exception(failure_);
}

void Communicator::Abort() noexcept {
  const std::lock_guard lock(mutex_);
  AbortLocked();
}

void Communicator::Watch(const std::stop_token& stop) {
  cudaSetDevice(gpu_);  // Or NCCL's calls could start a context on GPU 0.
  std::condition_variable_any woken;
  std::unique_lock lock(mutex_);
  while (!woken.wait_for(lock, stop, kWatchInterval, [&] { return stop.stop_requested(); }))
    LookForFailure();
}

void Communicator::LookForFailure() {
  if (handle_ == nullptr) return;
  try {
    ncclResult_t state = ncclSuccess;
    CheckNccl(LoadedNccl()->get_async_error(handle_, &state), "ncclCommGetAsyncError");
    CheckNccl(state, "a sum over the GPUs");
  } catch (...) {
    failure_ = std::current_exception();
    AbortLocked();
  }
}

void Communicator::AbortLocked() noexcept {
  if (handle_ != nullptr) LoadedNccl()->abort(std::exchange(handle_, nullptr));
  cudaGetLastError();
}

}  // namespace singa::cuda

#endif
