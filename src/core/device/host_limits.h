// What the operating system allows this process.
#pragma once

#include <cstddef>

namespace singa {

/// By affinity and the cgroup's quota.
int HostCores();
/// By the free memory and the cgroup's limit.
size_t HostAvailableBytes();

}  // namespace singa
