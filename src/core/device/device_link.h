#pragma once

#include "singa-like/core/tensor.h"

namespace singa {

/// Sums over one device of each process, which do not pass through the hosts. Calls are made with
/// the back end locked, and none waits for the device.
class DeviceLink {
 public:
  virtual ~DeviceLink() = default;

  /// Sums a row-major floating tensor in place, after the work queued so far and beside what is
  /// queued next. The caller keeps it alive and unused until FinishSums.
  virtual void StartSum(Tensor& x) = 0;
  /// Makes the work queued from now on wait for all sums that were started.
  virtual void FinishSums() = 0;
  /// Ends the sums that still wait for a process which will not come. Only the destructor may
  /// follow.
  virtual void Abandon() noexcept = 0;
};

}  // namespace singa
