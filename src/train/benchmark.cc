#include "train/benchmark.h"

#include <algorithm>
#include <cmath>

#include "io/inputs.h"
#include "singa-like/core/random.h"
#include "train/job_net.h"
#include "train/stopwatch.h"

namespace singa {
namespace {

/// A group is long enough to hide the wait at its end, and short enough that most escape whatever
/// else the machine does.
constexpr double kGroupSeconds = 0.02;
constexpr size_t kMinGroups = 3;

/// A job's net with one random batch.
class Workload {
 public:
  Workload(const Job& job, bool inference) : net_(BuildNet(job)), inference_(inference) {
    const size_t batch = job.conf().batch_size();
    const Shape shape = WithBatch(batch, net_.input_shape());
    x_ = Tensor::Uninitialized(shape, device(), net_.data_type(), ChannelsLastStrides(shape));
    Gaussian(0, 1, &x_, {.seed = job.conf().seed()});
    std::vector<int32_t> labels = Permutation(batch, job.conf().seed(), 0);
    const size_t classes = Product(net_.output_shape());
    for (int32_t& label : labels) label = static_cast<int32_t>(label % classes);
    labels_ = FitTargets(Tensor::From({batch}, labels), net_).To(device());
  }

  const std::shared_ptr<Device>& device() const { return net_.device(); }

  /// The seconds that `count` steps take.
  double Time(uint64_t count) {
    const Stopwatch clock;
    for (uint64_t i = 0; i < count; ++i) {
      if (inference_) {
        net_.Predict(x_);
      } else {
        // At rate 0 the update does all its work, but random data cannot make the loss diverge.
        net_.Step(x_, labels_, {.rate_multiplier = 0});
      }
    }
    device()->Sync();
    const double seconds = clock.seconds();
    // It throws if even the starting weights overflow, so no halted step is ever counted.
    if (!inference_) net_.TakeMetrics();
    return seconds;
  }

 private:
  Net net_;
  bool inference_;
  Tensor x_;
  Tensor labels_;
};

/// Fills the caches of plans and memory, and finds how many steps make a group.
uint64_t WarmUp(Workload* workload, double seconds) {
  workload->Time(1);
  const Stopwatch clock;
  double fastest = workload->Time(1);
  while (clock.seconds() < seconds) fastest = std::min(fastest, workload->Time(1));
  return static_cast<uint64_t>(std::ceil(kGroupSeconds / std::max(fastest, 1e-7)));
}

}  // namespace

BenchmarkResult RunBenchmark(const Job& job, const BenchmarkOptions& options) {
  Require(std::isfinite(options.seconds) && options.seconds > 0,
          "--seconds must be a number above 0, got {}", options.seconds);
  Workload workload(job, options.inference);
  const uint64_t group = WarmUp(&workload, std::min(options.seconds / 10, 1.0));

  std::vector<double> times;
  for (const Stopwatch clock; times.size() < kMinGroups || clock.seconds() < options.seconds;) {
    times.push_back(workload.Time(group) / static_cast<double>(group));
  }
  std::ranges::sort(times);
  BenchmarkResult result{
      .device = workload.device(),
      .steps = times.size() * group,
      .median_seconds = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2,
      .min_seconds = times.front(),
      .max_seconds = times.back(),
      .peak_bytes = workload.device()->memory_use().peak};

  if (options.profile) {
    result.device->StartProfile();
    while (result.profiled_seconds < options.seconds / 2) {
      result.profiled_seconds += workload.Time(group);
      result.profiled_steps += group;
    }
    result.profile = result.device->StopProfile();
  }
  return result;
}

}  // namespace singa
