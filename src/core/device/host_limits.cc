#include "core/device/host_limits.h"

#include <omp.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "singa-like/core/error.h"

namespace singa {
namespace {

// The numbers that a file starts with. "max", -1 or no file gives none.
std::vector<double> LeadingNumbers(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<double> numbers;
  for (double number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

// This process's cgroup (version 2) and its parents: each one's limits apply.
std::vector<std::filesystem::path> CgroupFolders() {
  std::vector<std::filesystem::path> folders = {"/sys/fs/cgroup"};
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const auto& part : std::filesystem::path(line.substr(4))) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

// One of `processes` equal shares of these cores, or of the cgroup's quota if that is less.
int WithinQuota(double cores, size_t processes) {
  for (const auto& folder : CgroupFolders()) {
    const auto quota = LeadingNumbers(folder / "cpu.max");
    if (quota.size() == 2) cores = std::min(cores, quota[0] / quota[1]);
  }
  const auto quota = LeadingNumbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");  // Version 1.
  const auto period = LeadingNumbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  if (!quota.empty() && !period.empty()) cores = std::min(cores, quota[0] / period[0]);
  // Rounding up would have an operation wait for a thread that is throttled.
  return std::max(1, static_cast<int>(std::floor(cores / processes)));
}

}  // namespace

int HostCores() { return WithinQuota(omp_get_num_procs(), 1); }

int HostCoreShare(size_t processes) {
  cpu_set_t parents;
  const bool known = sched_getaffinity(getppid(), sizeof(parents), &parents) == 0;
  return WithinQuota(known ? CPU_COUNT(&parents) : sysconf(_SC_NPROCESSORS_ONLN), processes);
}

size_t HostAvailableBytes() {
  auto bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (double kibibytes = 0; word == "MemAvailable:" && meminfo >> kibibytes) {
      bytes = kibibytes * 1024;
    }
  }
  if (const char* stated = std::getenv("SINGA_FREE_MIB")) {
    char* end = nullptr;
    bytes = std::min(std::strtod(stated, &end), 1e12) * (1 << 20);
    Require(*end == '\0' && bytes > 0, "SINGA_FREE_MIB must be a number above 0, not \"{}\"",
            stated);
  }

  // Each limit counts some of what the process has already.
  enum { kMapped, kResident, kShared, kCode, kUnused, kData, kFields };
  std::array<double, kFields> pages = {};
  std::ifstream statm("/proc/self/statm");
  for (double& count : pages) statm >> count;
  const auto obey = [&](double limit, double used_pages) {
    bytes = std::clamp(limit - used_pages * sysconf(_SC_PAGESIZE), 0.0, bytes);
  };
  for (const auto& folder : CgroupFolders()) {
    for (const char* name : {"memory.max", "memory/memory.limit_in_bytes"}) {
      for (const double limit : LeadingNumbers(folder / name))
        obey(limit, pages[kResident] - pages[kShared]);
    }
  }
  for (const auto& [resource, field] : {std::pair(RLIMIT_AS, kMapped), {RLIMIT_DATA, kData}}) {
    rlimit limit = {};
    if (getrlimit(resource, &limit) == 0) obey(limit.rlim_cur, pages[field]);
  }
  return static_cast<size_t>(bytes);
}

}  // namespace singa
