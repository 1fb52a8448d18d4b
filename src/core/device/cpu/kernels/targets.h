// The instruction sets for which the kernels are compiled. Each .cc file of this folder names
// itself in HWY_TARGET_INCLUDE and includes this header and <hwy/foreach_target.h>, which reads the
// file again for each set, with another HWY_NAMESPACE.
#pragma once

#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#else
// The compiler's own, such as NEON. Scalable vectors cannot be members or array elements.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif

// Whether the set is NEON, for which Highway has several names.
#define SINGA_NEON (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR)

// What is not for one instruction set is read here, before Highway changes the compiler's target.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

#include "core/device/conversion.h"
#include "core/device/cpu/host_backend.h"
#include "core/device/cpu/runs.h"
#include "core/device/cpu/sample_kernels.h"
#include "core/device/scalar_formulas.h"
