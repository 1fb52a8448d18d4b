// What the operating system allows this process.
#pragma once

#include <cstddef>

namespace singa {

/// By affinity and the cgroup's quota.
int HostCores();
/// What each of this many processes gets of the cores that their launcher is allowed.
int HostCoreShare(size_t processes);
/// By the free memory, or SINGA_FREE_MIB in its place, and the limits of the cgroup and ulimit.
size_t HostAvailableBytes();

}  // namespace singa
