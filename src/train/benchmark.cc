#include "train/benchmark.h"

#include <algorithm>
#include <cmath>

#include "core/varying_axes.h"
#include "io/inputs.h"
#include "job/net.h"
#include "model/loss/pixel_labels.h"
#include "model/loss/reading.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/io/pretrained.h"
#include "singa-like/model/layer/embedding.h"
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
  Workload(Net net, const Job& job, bool inference, const std::shared_ptr<Group>& group)
      : net_(std::move(net)), inference_(inference), group_(*group) {
    if (!inference) net_.SetGroup(group, job.conf().local_batchnorm());
    const size_t batch = group->ShareOf(job.conf().batch_size()).size();
    const Shape given = GivenInputShape(job);
    const Shape shape =
        WithBatch(batch, given.empty() || !Varies(net_.input_shape()) ? net_.input_shape() : given);
    Require(!Varies(shape), "an axis of the input {} varies; set the size to time in input_shape",
            net_.input_shape());
    x_ = Tensor::Uninitialized(shape, device(), net_.data_type(), ChannelsLastStrides(shape));
    Gaussian(0, 1, &x_, {.seed = job.conf().seed()});
    if (!std::ranges::all_of(net_.input_types(), IsFloating))
      x_ = RandomWholeNumbers(shape, job).To(device());
    if (inference) return;

    Shape all = {job.conf().batch_size()};
    if (PredictsTokens(net_)) all.push_back(net_.output_shape()[0]);
    if (PredictsPixels(net_)) all = MaskShape(WithBatch(all[0], net_.output_shape()));
    std::vector<int32_t> labels = Permutation(Product(all), job.conf().seed(), 0);
    for (int32_t& label : labels) label = static_cast<int32_t>(label % ScoreCount(net_));
    labels_ = SliceRows(FitTargets(Tensor::From(all, labels), net_), 0, batch).To(device());
  }

  const std::shared_ptr<Device>& device() const { return net_.device(); }

  /// The seconds that `count` steps take the slowest process, so that all decide alike.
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
    return Reduce(ReduceOp::kMax, group_.Gather(Tensor::From({1}, std::vector{seconds}))).Item();
  }

 private:
  /// Ids from the first layer's vocabulary, or else ones, which suit both ids and masks.
  Tensor RandomWholeNumbers(const Shape& shape, const Job& job) const {
    const auto* embedding = dynamic_cast<const Embedding*>(net_.layers().front().get());
    const DataType type = net_.input_types().size() == 1 ? net_.input_types()[0] : net_.data_type();
    if (embedding == nullptr || net_.input_types().size() > 1) return Full(shape, 1, nullptr, type);
    Tensor ids(shape, kFloat64);
    Uniform(0, static_cast<double>(embedding->weight().shape(0)), &ids,
            {.seed = job.conf().seed()});
    return ids.AsType(type);
  }

  Net net_;
  bool inference_;
  Group& group_;
  Tensor x_;
  Tensor labels_;
};

/// Fills the caches of plans and memory, and finds how many steps make a group.
uint64_t WarmUp(Workload* workload, double seconds) {
  workload->Time(1);
  double fastest = workload->Time(1);
  for (double spent = fastest; spent < seconds;) {
    const double time = workload->Time(1);
    fastest = std::min(fastest, time);
    spent += time;
  }
  return static_cast<uint64_t>(std::ceil(kGroupSeconds / std::max(fastest, 1e-7)));
}

BenchmarkResult Measure(const std::function<Net()>& make, const Job& job,
                        const BenchmarkOptions& options, const std::shared_ptr<Group>& processes) {
  const std::string call = fmt::format("{} {} {} {}", job.conf().batch_size(), options.seconds,
                                       options.inference, options.profile);
  Require(processes->Broadcast(call) == call,
          "its batch_size or options differ from those of process 0; give every process the same");
  Workload workload(make(), job, options.inference, processes);
  const uint64_t group = WarmUp(&workload, std::min(options.seconds / 10, 1.0));

  std::vector<double> times;
  for (double spent = 0; times.size() < kMinGroups || spent < options.seconds;) {
    const double time = workload.Time(group);
    times.push_back(time / static_cast<double>(group));
    spent += time;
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

}  // namespace

BenchmarkResult RunBenchmark(const Job& job, const BenchmarkOptions& options,
                             const std::shared_ptr<Group>& processes) {
  return Measure([&] { return BuildNet(job); }, job, options, processes);
}

BenchmarkResult RunBenchmark(const std::string& model, const Job& settings,
                             BenchmarkOptions options, const std::shared_ptr<Group>& processes) {
  Require(options.inference, "{} is a model, whose predictions can be timed; add --inference",
          model);
  settings.Require("batch_size", settings.conf().batch_size() > 0, "batch_size must be above 0");
  const auto load = [&] {
    const NetOptions chosen = OpenJobDevice(settings);
    Net net = LoadPretrained(model, {.device = chosen.device,
                                     .training_state = false,
                                     .keep_16_bit = chosen.device->is_host()})
                  .net;
    if (chosen.data_type == kFloat64) net.AsType(kFloat64);
    const Shape given = GivenInputShape(settings);
    settings.Require("input_shape", given.empty() || Matches(given, net.input_shape()),
                     "the model takes samples of the shape {}, not {}", net.input_shape(), given);
    return net;
  };
  return Measure(load, settings, options, processes);
}

}  // namespace singa
