#pragma once

#include <array>
#include <memory>

#include "singa-like/core/device.h"
#include "support/scoped_variable.h"

namespace singa::test {

/// Values of ONEDNN_MAX_CPU_ISA that reach every kernel that the processor can run.
#ifdef __aarch64__
inline constexpr std::array kInstructionSets = {"ALL", "ASIMD"};
#else
inline constexpr std::array kInstructionSets = {"ALL", "AVX512_CORE", "AVX2_VNNI", "AVX2", "SSE41"};
#endif

inline std::shared_ptr<Device> CpuLimitedTo(const char* set, const DeviceOptions& options = {}) {
  const ScopedVariable limit("ONEDNN_MAX_CPU_ISA", set);
  return std::make_shared<CppCPU>(options);
}

}  // namespace singa::test
