#pragma once

#include <cstddef>
#include <cstdint>

#include "singa-like/core/error.h"

namespace singa {

/// Positions among the samples of a file or a folder have 32 bits.
inline constexpr size_t kMaxSamples = INT32_MAX;

inline void RequireSampleCount(size_t count) {
  Require(count <= kMaxSamples, "there are more than {} samples, the limit; use a part of them",
          kMaxSamples);
}

}  // namespace singa
