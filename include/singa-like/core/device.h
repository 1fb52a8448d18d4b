#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace singa {

class Allocator;
class Backend;
class Profiler;

/// How the operands of float32 convolutions and matrix products may be rounded, on a device where
/// that is faster. Tensors and sums stay float32.
enum class Precision { kStrict, kTf32, kBfloat16 };

struct DeviceOptions {
  /// CPU threads; 0 takes the cores that affinity and the cgroup's quota allow.
  int threads = 0;
  Precision precision = Precision::kStrict;
  /// Lets the CPU take float32 3×3 convolutions by Winograd's method: about twice as fast, with a
  /// relative error near 1e-6 in place of 2e-7.
  bool winograd = true;
};

struct MemoryUse {
  size_t in_use = 0;                ///< Bytes that tensors hold now.
  size_t peak = 0;                  ///< The most that they have held.
  size_t reserved = 0;              ///< Bytes taken from the system, cached ones included.
  uint64_t system_allocations = 0;  ///< How often the system was asked.
};

struct OpTime {
  std::string op;
  uint64_t calls = 0;
  double seconds = 0;
};

/// Where tensors live and are computed: a back end with its memory pool. Work may be queued;
/// reading a tensor waits for it. Any number of threads may use one device.
class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device();

  /// "cpu" or "cuda:0".
  const std::string& name() const;
  /// For people: the processor, its instruction set and threads, or the card and its memory.
  std::string description() const;
  /// Whether the host can read its memory. Tensors of different host devices can be combined.
  bool is_host() const;
  /// The bytes that it could still give, as far as the system tells.
  size_t available_bytes() const;
  MemoryUse memory_use() const;

  /// Waits for all queued work.
  void Sync();
  /// Hands cached memory back to the system.
  void ReleaseMemory();

  /// Times every operation until StopProfile, which lists them, slowest first. Meanwhile each one
  /// is waited for.
  void StartProfile();
  std::vector<OpTime> StopProfile();

 protected:
  explicit Device(std::shared_ptr<Backend> backend);

 private:
  friend struct DeviceAccess;

  std::shared_ptr<Backend> backend_;
  std::shared_ptr<Allocator> allocator_;
  std::unique_ptr<Profiler> profiler_;
};

/// The host's processor. ONEDNN_MAX_CPU_ISA, read on construction, limits its instruction set.
class CppCPU : public Device {
 public:
  explicit CppCPU(const DeviceOptions& options = {});
};

/// An NVIDIA GPU. Each object has a stream and a memory pool of its own, so tensors of two do not
/// mix; Platform::CreateDevice shares one. Throws an InputError that says why it cannot be used.
class CudaGPU : public Device {
 public:
  explicit CudaGPU(int index = 0, const DeviceOptions& options = {});
};

}  // namespace singa
