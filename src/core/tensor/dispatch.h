// What op functions share: checks of their operands, and the one way down to a back end.
#pragma once

#include <functional>
#include <initializer_list>
#include <mutex>

#include "core/device/backend.h"
#include "core/device/profiler.h"
#include "core/device/replayer.h"
#include "core/tensor/access.h"
#include "core/tensor/trace.h"
#include "singa-like/core/tensor_index.h"

namespace singa {

/// Calls work(backend) on the device of `result`, unless that has no elements or is dry. `op` is
/// its row in a profile.
template <class Work>
void Run(const char* op, const Tensor& result, const Work& work) {
  if (IsTracing()) RefuseKernel(op);
  if (result.Size() == 0) return;
  const Device& device = *result.device();
  Backend& backend = DeviceAccess::BackendOf(device);
  if (backend.is_dry()) return;
  const std::scoped_lock lock(backend);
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

/// Each argument is given and can be combined with the first. None is being tracked: an op that has
/// a derivative has paused the recording by now.
void RequireSameDevice(const char* op, std::initializer_list<Argument> arguments);
/// They also have the first one's type.
void RequireAlike(const char* op, std::initializer_list<Argument> arguments);
/// And that type is float32 or float64.
void RequireFloating(const char* op, std::initializer_list<Argument> arguments);
/// For images, which may also be bfloat16 on a device that takes those.
void RequireImages(const char* op, std::initializer_list<Argument> arguments);
/// The others are on the device of the first, which are images, and in their ComputingType.
void RequireBeside(const char* op, std::initializer_list<Argument> arguments);
/// The type of the sums over x, and of the weights that go with it.
inline DataType ComputingType(const Tensor& x) {
  return x.data_type() == kBfloat16 ? kFloat32 : x.data_type();
}
inline bool TakesBfloat16(const Device& device) {
  return DeviceAccess::BackendOf(device).takes_bfloat16();
}
/// Whether x is bfloat16 on a device whose kernels do not take that.
inline bool NeedsWidening(const Tensor& x) {
  return !x.empty() && x.data_type() == kBfloat16 && !TakesBfloat16(*x.device());
}
/// An optional argument may be empty.
void RequireShape(const char* op, const Argument& argument, const Shape& shape);
/// `out` is a tensor whose elements can be written one by one, and which is not being tracked.
void RequireWritable(const char* op, const Tensor* out);
/// For a write in place that is to be recorded: `out` becomes compute(), which has new memory.
/// `own_handles` of those that share out's memory are the caller's temporaries. Any other would not
/// see the write, so it is refused then.
void Overwrite(const char* op, Tensor* out, size_t own_handles,
               const std::function<Tensor()>& compute);

/// Counted from 0. A negative axis counts from the end.
size_t AxisIn(int64_t axis, size_t rank);
/// x's shape as [before the axis, the axis, after it].
Shape AroundAxis(const Shape& shape, size_t axis);
/// Undoes Transpose(..., order).
Tensor TransposeBack(const Tensor& x, const std::vector<size_t>& order);
/// x[i], as a view that has no derivative.
Tensor SliceAt(const Tensor& x, size_t i);
/// A vector as it broadcasts against the channels of x. An empty one stays empty.
Tensor ForChannels(const Tensor& vector, const Tensor& x);
/// Whether the host may wait for x's values. It may not in a step that a GPU records, or in a
/// trace, and a dry device has none.
inline bool CanRead(const Tensor& x) {
  return !IsTracing() && !DeviceAccess::BackendOf(*x.device()).is_dry() &&
         (x.device()->is_host() || !InReplayedWork());
}
/// A number as a tensor of this shape that takes no memory, with the device and type of `like`.
inline Tensor Repeated(const Operand& number, const Shape& shape, const Tensor& like) {
  return Broadcast(Full({}, number, like.device(), like.data_type()), shape);
}

/// An uninitialised tensor with the device and type of `like`.
inline Tensor NewResult(const Tensor& like, const Shape& shape, Strides strides = {}) {
  return Tensor::Uninitialized(shape, like.device(), like.data_type(), std::move(strides));
}
inline Tensor NewImage(const Tensor& like, const Shape& shape) {
  return NewResult(like, shape, ChannelsLastStrides(shape));
}
/// The same in like's ComputingType.
inline Tensor NewWideImage(const Tensor& like, const Shape& shape) {
  return Tensor::Uninitialized(shape, like.device(), ComputingType(like),
                               ChannelsLastStrides(shape));
}

}  // namespace singa
