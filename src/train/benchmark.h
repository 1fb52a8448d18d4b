#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "singa-like/core/device.h"
#include "singa-like/core/group.h"
#include "singa-like/train/job.h"

namespace singa {

struct BenchmarkOptions {
  /// How long to measure, after the warm-up: finite, and above 0.
  double seconds = 5;
  /// Times prediction in place of training.
  bool inference = false;
  /// Afterwards times each operation, in further steps.
  bool profile = false;
};

struct BenchmarkResult {
  std::shared_ptr<Device> device;
  uint64_t steps = 0;
  /// Of a step, over short groups of steps.
  double median_seconds = 0;
  double min_seconds = 0;
  double max_seconds = 0;
  size_t peak_bytes = 0;

  /// Totals over profiled_steps, which took profiled_seconds.
  std::vector<OpTime> profile = {};
  uint64_t profiled_steps = 0;
  double profiled_seconds = 0;
};

/// Times the job's steps on one batch of random data, of which each process has its share.
BenchmarkResult RunBenchmark(const Job& job, const BenchmarkOptions& options,
                             const std::shared_ptr<Group>& processes = Group::Alone());

/// Times a model's predictions. `settings` gives the batch size, the size of any axis that varies,
/// and the device.
BenchmarkResult RunBenchmark(const std::string& model, const Job& settings,
                             BenchmarkOptions options, const std::shared_ptr<Group>& processes);

}  // namespace singa
