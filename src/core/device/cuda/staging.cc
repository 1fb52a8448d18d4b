#include "core/device/cuda/staging.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace singa::cuda {

void Staging::Upload(const void* host, void* memory, size_t bytes, cudaStream_t stream,
                     const std::function<void(cudaEvent_t)>& before_wait) {
  Ring& ring = bytes <= small_.slot_bytes ? small_ : large_;
  for (Slot& slot : ring.slots) {  // All at once: pinning memory stalls the GPU.
    if (!slot.buffer) SINGA_CHECKED(cudaMallocHost, Into(slot.buffer), ring.slot_bytes);
    if (!slot.copied)
      SINGA_CHECKED(cudaEventCreateWithFlags, Into(slot.copied), cudaEventDisableTiming);
  }
  for (size_t done = 0; done < bytes; done += ring.slot_bytes) {
    const Slot& slot = ring.slots[ring.next++ % ring.slots.size()];
    const size_t size = std::min(ring.slot_bytes, bytes - done);
    before_wait(slot.copied.get());
    SINGA_CHECKED(cudaEventSynchronize, slot.copied.get());
    std::memcpy(slot.buffer.get(), static_cast<const std::byte*>(host) + done, size);
    SINGA_CHECKED(cudaMemcpyAsync, static_cast<std::byte*>(memory) + done, slot.buffer.get(), size,
                  cudaMemcpyHostToDevice, stream);
    SINGA_CHECKED(cudaEventRecord, slot.copied.get(), stream);
  }
}

}  // namespace singa::cuda
