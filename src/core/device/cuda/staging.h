#pragma once

#include <array>
#include <functional>

#include "core/device/cuda/status.h"

namespace singa::cuda {

/// Uploads through a ring of pinned buffers, so that the host runs ahead of the GPU. It waits only
/// when the whole ring is still in flight.
class Staging {
 public:
  /// `before_wait` is given each event that is to be waited for, and may throw.
  void Upload(const void* host, void* memory, size_t bytes, cudaStream_t stream,
              const std::function<void(cudaEvent_t)>& before_wait);

 private:
  struct Slot {
    Owned<void*, cudaFreeHost> buffer;
    Owned<cudaEvent_t, cudaEventDestroy> copied;
  };
  struct Ring {
    size_t slot_bytes;
    std::array<Slot, 16> slots = {};
    size_t next = 0;
  };

  // Labels do not use up the batches' buffers.
  Ring small_ = {size_t{16} << 10};
  Ring large_ = {size_t{4} << 20};
};

}  // namespace singa::cuda
