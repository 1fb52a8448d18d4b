// What tests can set and see of the machine that the stand-ins imitate.
#pragma once

#include <cstddef>
#include <cstdint>

namespace singa::standin {

struct MachineSettings {
  int driver_version = 99000;  ///< 0: there is no driver.
  int gpus = 2;
  int major = 9;
  int multiprocessors = 2;  ///< So few that small tensors make the kernels loop.
  size_t memory_bytes = size_t{1} << 30;
  bool has_kernels = true;
  /// A stream that holds this much work keeps the host waiting until it is done.
  size_t queue_length = SIZE_MAX;
  /// Whether cuBLAS and cuDNN round operands where they are allowed to. They never have to.
  bool rounds = true;
  /// So many of the next convolutions fail with this status of cuDNN's, though it chose them.
  int failing_convolutions = 0;
  int convolution_status = 3000;
  /// What CudaBackend::max_convolution_size gives, unless it is 0.
  size_t max_convolution_size = 0;
  /// The call of CUDA, cuBLAS, cuDNN or NCCL that brings this down to 0 fails.
  long calls_until_failure = 0;
  bool failure_is_for_memory = false;
  int nccl_version = 22809;
  /// The sum, counted from 1, during which the last process's connection breaks.
  long failing_sum = 0;
  /// The sum that the last process fails to start, so that the others never get its part.
  long refused_sum = 0;
  /// Whether an abort waits for those of the other processes, as it may within one machine.
  bool abort_waits = false;
};

struct MachineCounts {
  long launches = 0;  ///< Kernels, products and convolutions that the host has queued one by one.
  long captures = 0;
  long graph_launches = 0;
  long waits = 0;      ///< Calls that held the host until queued work was done.
  long resources = 0;  ///< Handles and memory that are not yet given back.
};

struct Machine {
  MachineSettings settings;
  MachineCounts counts;
};

}  // namespace singa::standin

extern "C" __attribute__((visibility("default"))) singa::standin::Machine* SingaStandInMachine();
