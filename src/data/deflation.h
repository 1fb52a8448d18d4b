#pragma once

#include <cstddef>

namespace singa {

/// The most that deflate, in gzip and PNG, can pack into one byte.
inline constexpr size_t kMaxDeflation = 1032;

}  // namespace singa
