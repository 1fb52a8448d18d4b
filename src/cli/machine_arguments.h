#pragma once

#include <string>

#include "cli/command.h"

namespace singa::cli {

/// --device and --threads for a command that runs a job. They replace the job's fields.
struct MachineArguments {
  void AddTo(CLI::App* command);
  /// `job` with these as its last assignments.
  JobArguments AppliedTo(JobArguments job) const;

  std::string device;
  int threads = 0;
};

}  // namespace singa::cli
