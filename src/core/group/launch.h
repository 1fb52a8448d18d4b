// What a launcher such as mpirun or srun has told this process through the environment.
#pragma once

#include <cstddef>

namespace singa {

struct Launch {
  size_t rank = 0, size = 1;
  /// Among the processes on this machine.
  size_t local_rank = 0, local_size = 1;
  /// Whether mpirun has tied the process to cores that the user did not choose.
  bool bound_by_default = false;
};

/// Without a launcher, that of a single process.
Launch ReadLaunch();

}  // namespace singa
