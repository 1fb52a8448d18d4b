// What op functions share: checks of their operands, and the one way down to a back end.
#pragma once

#include <initializer_list>
#include <mutex>

#include "core/device/backend.h"
#include "core/device/profiler.h"
#include "singa-like/core/tensor.h"

namespace singa {

/// Calls work(backend) on the device of `result`, unless that has no elements. `op` is its row in a
/// profile.
template <class Work>
void Run(const char* op, const Tensor& result, const Work& work) {
  if (result.Size() == 0) return;
  const Device& device = *result.device();
  Backend& backend = DeviceAccess::BackendOf(device);
  const std::lock_guard lock(backend);
  if (DeviceAccess::ProfilerOf(device).active()) {
    DeviceAccess::ProfilerOf(device).Time(backend, op, [&] { work(backend); });
  } else {
    work(backend);
  }
}

inline bool SameMemorySpace(const Device& a, const Device& b) {
  return &a == &b || (a.is_host() && b.is_host());
}

/// A tensor that an operation takes, and what a message calls it.
struct Argument {
  const char* name;
  const Tensor& tensor;
  bool optional = false;
};
inline constexpr bool kOptional = true;

/// Each argument is given and can be combined with the first.
void RequireSameDevice(const char* op, std::initializer_list<Argument> arguments);
/// They also have the first one's type.
void RequireAlike(const char* op, std::initializer_list<Argument> arguments);
/// And that type is a floating one.
void RequireFloating(const char* op, std::initializer_list<Argument> arguments);
/// An optional argument may be empty.
void RequireShape(const char* op, const Argument& argument, const Shape& shape);
/// `out` is a tensor whose elements can be written one by one.
void RequireWritable(const char* op, const Tensor* out);

/// An uninitialised tensor with the device and type of `like`.
inline Tensor NewResult(const Tensor& like, const Shape& shape, Strides strides = {}) {
  return Tensor::Uninitialized(shape, like.device(), like.data_type(), std::move(strides));
}
inline Tensor NewImage(const Tensor& like, const Shape& shape) {
  return NewResult(like, shape, ChannelsLastStrides(shape));
}

}  // namespace singa
