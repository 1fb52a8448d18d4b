#include "cli/machine_arguments.h"

#include <CLI/CLI.hpp>

#include "job/net.h"

namespace singa::cli {

void MachineArguments::AddTo(CLI::App* command) {
  command->add_option("--device", device, "auto, cpu, cuda, cuda:1...; default: the job's")
      ->type_name("NAME")
      ->check(NotEmpty);
  command->add_option("--threads", threads, "CPU threads; default: the job's, or all cores")
      ->type_name("N")
      ->check(WholeNumber(kMaxJobThreads));
}

JobArguments MachineArguments::AppliedTo(JobArguments job) const {
  if (!device.empty()) job.assignments.push_back("device=" + device);
  if (threads > 0) job.assignments.push_back("threads=" + std::to_string(threads));
  return job;
}

}  // namespace singa::cli
