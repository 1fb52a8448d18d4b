#include "core/group/launch.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace singa {
namespace {

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

size_t LeadingNumber(std::string_view text, size_t otherwise) {
  std::from_chars(text.begin(), text.end(), otherwise);
  return otherwise;
}

// Slurm lists the tasks of each node, as in "4(x2),3".
size_t TasksOnSlurmNode() {
  size_t node = LeadingNumber(Variable("SLURM_NODEID"), 0);
  for (std::string_view rest = Variable("SLURM_STEP_TASKS_PER_NODE"); !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(','));
    const size_t times = entry.find('x');
    const size_t nodes =
        times == std::string_view::npos ? 1 : LeadingNumber(entry.substr(times + 1), 1);
    if (node < nodes) return LeadingNumber(entry, 1);
    node -= nodes;
    rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
  }
  return 1;
}

struct LauncherNames {
  const char *size, *rank, *local_rank, *local_size;
};

// An mpirun comes first, for it may itself run within a step of Slurm's. SLURM_NTASKS would not do:
// a batch script has it too.
constexpr std::array<LauncherNames, 3> kLaunchers = {{
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID", ""},
}};

}  // namespace

Launch ReadLaunch() {
  for (const LauncherNames& names : kLaunchers) {
    const size_t size = LeadingNumber(Variable(names.size), 0);
    if (size == 0) continue;
    if (size == 1) break;
    return {.rank = LeadingNumber(Variable(names.rank), 0),
            .size = size,
            .local_rank = LeadingNumber(Variable(names.local_rank),
                                        LeadingNumber(Variable("SLURM_LOCALID"), 0)),
            .local_size =
                std::max<size_t>(1, LeadingNumber(Variable(names.local_size), TasksOnSlurmNode())),
            .bound_by_default = !Variable("OMPI_MCA_orte_bound_at_launch").empty() &&
                                Variable("OMPI_MCA_hwloc_base_binding_policy").empty() &&
                                Variable("OMPI_MCA_rmaps_base_mapping_policy").empty()};
  }
  return {};
}

}  // namespace singa
