// The members of Net that train in whole steps: forward, loss, backward and update.
#include <algorithm>
#include <utility>

#include "core/device/backend.h"
#include "core/device/profiler.h"
#include "core/tensor/training_ops.h"
#include "model/built_in.h"
#include "model/net/data_parallel.h"
#include "model/net/footprint.h"
#include "model/net/parts.h"
#include "singa-like/core/log.h"

namespace singa {

void Net::Parts::RunStep(const std::vector<Tensor>& inputs, const Tensor& target,
                         const RandomKey& key) {
  const Plan& plan = PlanForLoss();
  Tape tape = NewTape(inputs[0].shape(0));
  const Tensor output = plan.Train(inputs, key, &tape);
  Score score;
  try {
    score = Objective(*loss, Link(), tape.share).Rate(output, target, true);
    if (group) StartSumOfScores(*group, &score);
  } catch (...) {
    plan.Discard(tape);
    throw;
  }
  const std::vector<Tensor> step_gradients = plan.Backward(tape, score.gradient, false).second;

  // Nothing has changed so far, and nothing will if the loss is not finite.
  Tensor updated_totals = totals.Clone();
  Tally(score.losses, score.hits, score.counted, &updated_totals);
  const Tensor halted = SliceRows(updated_totals, kHalted, kHalted + 1);
  updater.Apply(step_gradients, tape.pending, halted);
  totals.CopyData(updated_totals);
}

std::string Net::Parts::UsersPart() const {
  for (const Graph::Node& node : graph.nodes()) {
    if (!IsBuiltIn(*node.layer)) return node.place;
  }
  return IsBuiltIn(*loss) ? updater.UsersPart() : "the loss";
}

void Net::Parts::QueueStep(std::vector<Tensor> inputs, const Tensor& target) {
  const RandomKey random = NextKey();
  const Device& device = *options.device;
  // NCCL would need every process to record at the same step.
  if (group || !DeviceAccess::BackendOf(device).can_record() ||
      DeviceAccess::ProfilerOf(device).active())
    return RunStep(inputs, target, random);
  if (const std::string part = UsersPart(); !part.empty()) {
    if (!std::exchange(said_eager, true)) {
      Warn(fmt::format(
          "{} is your own code, so training steps on {} run eagerly and not as one graph", part,
          device.name()));
    }
    return RunStep(inputs, target, random);
  }

  if (!replayer || recorded_revision != updater.revision()) {
    updater.State();  // What outlives a step is created outside it.
    recorded_revision = updater.revision();
    replayer.reset();
    replayer = std::make_unique<Replayer>(options.device);
  }
  // A replay writes the parameters behind their blocks' backs, so their versions are raised here.
  std::vector<uint64_t> key = {random.stream,
                               std::hash<std::string>()(loss->conf().SerializeAsString())};
  for (Tensor& value : graph.ParamValues())
    key.push_back(reinterpret_cast<uintptr_t>(value.mutable_address()));
  inputs.push_back(target);
  replayer->Run(std::move(key), inputs, [&](const std::vector<Tensor>& fixed) {
    RunStep({fixed.begin(), fixed.end() - 1}, fixed.back(), random);
  });
}

void Net::Step(const Tensor& x, const Tensor& target, const Progress& progress) {
  Step(std::vector{x}, target, progress);
}

void Net::Step(const std::vector<Tensor>& inputs, const Tensor& target, const Progress& progress) {
  Parts& p = *parts_;
  p.updater.RequireOptimizer();
  const Objective objective(p.RequireLoss());
  const std::vector<Tensor> x = p.Conform(inputs);
  const Tensor t =
      objective.Conform(target, {.prediction = WithBatch(x[0].shape(0), output_shape()),
                                 .type = data_type(),
                                 .device = device(),
                                 .may_wait = false});
  if (x[0].shape(0) > p.largest_batch) {
    RequireRoomForStep(*this, x, t);
    p.largest_batch = x[0].shape(0);
  }
  if (p.totals.empty()) p.totals = Tensor({kTotalsEntries}, device(), kFloat64);

  p.Advance(progress, [&] { p.QueueStep(x, t); });
  p.with_hits = objective.Classifies(t, Product(output_shape()));
  ++p.queued;
}

Metrics Net::TakeMetrics() {
  Parts& p = *parts_;
  if (p.queued == 0) return {};
  const std::vector<double> totals = p.totals.ToVector<double>();
  p.totals.SetValue(0);
  const uint64_t skipped = std::exchange(p.queued, 0) - static_cast<uint64_t>(totals[kStepCount]);
  if (skipped > 0) {
    p.steps -= std::min(skipped, p.steps);
    if (optimizer())
      optimizer()->set_steps(optimizer()->steps() - std::min(skipped, optimizer()->steps()));
    throw DivergenceError(
        fmt::format("the loss is not finite at step {}; lower the learning rate, or check the data",
                    p.steps + 1));
  }
  return Objective(p.RequireLoss()).ToMetrics(totals, Product(output_shape()), p.with_hits);
}

Metrics Net::TrainOnBatch(const Tensor& x, const Tensor& target, const Progress& progress) {
  // On the host its labels are checked. This call waits for the device anyway.
  Step(x, target.data_type() == kInt ? target.ToHost() : target, progress);
  return TakeMetrics();
}

}  // namespace singa
