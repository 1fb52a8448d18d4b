// Turns the status of NVIDIA's calls into exceptions, and owns their handles.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <type_traits>

namespace singa::cuda {

[[noreturn]] void Fail(const char* call, const std::string& cause);
/// The same, and tells how full the current GPU is.
[[noreturn]] void FailForMemory(const char* call);
void Check(cudaError_t status, const char* call);

/// Calls a function of the CUDA runtime, cuBLAS or cuDNN, and throws unless it succeeds.
#define SINGA_CHECKED(function, ...) Check(function(__VA_ARGS__), #function)

template <auto kDestroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    kDestroy(handle);
    cudaGetLastError();  // Nothing can be done about it, and the next call is not to blame.
  }
};
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

/// Lets a call write a new handle into an Owned, as C++23's std::out_ptr does.
template <class Owner>
class Into {
 public:
  explicit Into(Owner& owner) : owner_(owner) {}
  Into(const Into&) = delete;
  Into& operator=(const Into&) = delete;
  ~Into() { owner_.reset(handle_); }
  operator typename Owner::pointer *() { return &handle_; }  // NOLINT(google-explicit-constructor)

 private:
  Owner& owner_;
  Owner::pointer handle_ = nullptr;
};

}  // namespace singa::cuda
