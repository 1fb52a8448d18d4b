// Chooses the instruction set.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/backend.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Intel's cores have the instruction too, but multiply no faster with it than in float32.
bool UsesPairs([[maybe_unused]] const std::string& limit) {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd") &&
         limit != "AVX512_CORE" && limit != "AVX512_CORE_VNNI";
#elif HWY_TARGET == HWY_AVX2
  return limit == "AVX2_EMULATED_BF16";
#else
  return false;
#endif
}

bool HasVnni([[maybe_unused]] const std::string& limit) {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512vnni") && limit != "AVX512_CORE";
#elif HWY_TARGET == HWY_AVX2
  return __builtin_cpu_supports("avxvnni") && limit != "AVX2";
#elif HWY_ARCH_ARM_A64
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 && limit != "ASIMD";
#else
  return false;
#endif
}

}  // namespace

VectorBackend::VectorBackend(const DeviceOptions& options, const std::string& limit)
    : HostBackend(options, HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET)),
      pairs_(options.precision == Precision::kBfloat16 && UsesPairs(limit)),
      vnni_(HasVnni(limit)) {}

std::shared_ptr<Backend> NewVectorBackend(const DeviceOptions& options, const std::string& limit) {
  return std::make_shared<VectorBackend>(options, limit);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {

std::shared_ptr<Backend> NewBackend(const DeviceOptions& options) {
  const char* variable = std::getenv("ONEDNN_MAX_CPU_ISA");
  std::string limit = variable != nullptr ? variable : "";
  for (char& letter : limit) letter = static_cast<char>(std::toupper(letter));
  int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  if (limit.starts_with("AVX2")) targets &= ~HWY_AVX3;
  if (limit == "SSE41" || limit == "AVX") targets &= ~(HWY_AVX3 | HWY_AVX2);

  using Factory = std::shared_ptr<Backend> (*)(const DeviceOptions&, const std::string&);
  Factory create = &HWY_STATIC_DISPATCH(NewVectorBackend);
  if ((targets & HWY_AVX2) != 0) create = HWY_CHOOSE_AVX2(NewVectorBackend);
  if ((targets & HWY_AVX3) != 0) create = HWY_CHOOSE_AVX3(NewVectorBackend);
  return create(options, limit);
}

}  // namespace singa::cpu
#endif
