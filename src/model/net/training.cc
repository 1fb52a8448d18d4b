// The members of Net that find its gradients, apart or in whole steps.
#include <algorithm>
#include <utility>

#include "core/device/backend.h"
#include "core/device/profiler.h"
#include "core/tensor/training_ops.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/loss/objective.h"
#include "model/net/data_parallel.h"
#include "model/net/footprint.h"
#include "model/net/parts.h"
#include "model/statistics.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

// The random streams that one layer can use within one Forward.
constexpr uint32_t kStreamsPerForward = 256;

}  // namespace

RandomKey Net::Parts::NextKey() {
  if (step_on_device.device() != options.device)
    step_on_device = Tensor({1}, options.device, kFloat64);
  step_on_device.SetValue(static_cast<double>(steps + 1));  // Fillers have step 0.
  return {options.seed, forwards * kStreamsPerForward, step_on_device};
}

Tape Net::Parts::NewTape(size_t samples) {
  if (!group) return {{0, samples, samples}};
  if (connected.lock() != options.device) group->Connect(options.device);
  connected = options.device;
  return {group->Place(samples), local_batchnorm};
}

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
  ApplyUpdate(step_gradients, tape.pending, halted);
  totals.CopyData(updated_totals);
}

std::string Net::Parts::UsersPart() const {
  for (const Graph::Node& node : graph.nodes()) {
    if (!IsBuiltIn(*node.layer)) return node.place;
  }
  if (!IsBuiltIn(*loss)) return "the loss";
  if (!constraints.projections.empty()) return "a projection";
  return IsBuiltIn(*optimizer) ? "" : "the optimizer";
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

  const auto revision = [&] {
    uint64_t sum = 0;
    for (const Optimizer* each : Optimizers()) sum += OptimizerAccess::Revision(*each);
    return sum;
  };
  if (!replayer || prepared_revision != revision()) {
    TrainingState();  // What outlives a step is created outside it.
    prepared_revision = revision();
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

const std::shared_ptr<Optimizer>& Net::optimizer() const { return parts_->optimizer; }
const std::shared_ptr<Loss>& Net::loss() const { return parts_->loss; }
uint64_t Net::steps() const { return parts_->steps; }
void Net::set_steps(uint64_t steps) { parts_->steps = steps; }

const std::shared_ptr<Group>& Net::group() const { return parts_->group; }

void Net::SetGroup(std::shared_ptr<Group> group, bool local_batchnorm) {
  Parts& p = *parts_;
  p.RequireNoTapes("change the group");
  if (group && group->size() == 1) group = nullptr;
  if (group) CopyFromFirstProcess(*group, this, &p.options.seed);
  p.group = std::move(group);
  p.local_batchnorm = local_batchnorm;
  p.connected.reset();
}

Tensor Net::Forward(int flag, const Tensor& x) { return Forward(flag, std::vector{x}); }

Tensor Net::Forward(int flag, const std::vector<Tensor>& inputs) {
  Require(flag == kTrain || flag == kEval, "Forward's flag is kTrain or kEval, got {}", flag);
  if (flag == kEval) return Predict(inputs);
  Parts& p = *parts_;
  const std::vector<Tensor> x = p.Conform(inputs);
  Tape tape = p.NewTape(x[0].shape(0));
  Tensor output = p.PlanFor(p.graph.output()).Train(x, p.NextKey(), &tape);
  const Pending due = std::exchange(tape.pending, {});
  std::vector<StatisticUpdate> now;
  for (const StatisticUpdate& update : due.statistics) {
    (update.deferred ? p.pending.statistics : now).push_back(update);
  }
  ApplyStatisticUpdates(now);
  for (const auto& [param, gain] : due.gains) RaiseGain(param, gain, &p.pending.gains);
  tape.steps = p.steps;
  p.tapes.push_back(std::move(tape));
  ++p.forwards;
  return output;
}

std::vector<Tensor> Net::Backward(const Tensor& dy, bool input_gradients) {
  Parts& p = *parts_;
  Require(!p.tapes.empty(), "Backward needs an earlier Forward with kTrain");
  Require(
      p.tapes.back().steps == p.steps,
      "the weights were updated since this Backward's Forward; call ClearSaved, and Forward again");
  const Shape expected = WithBatch(p.tapes.back().share.size(), output_shape());
  Require(dy.shape() == expected, "Backward: the last output has the shape {}, got a gradient {}",
          expected, dy.shape());
  const Tensor gradient = dy.To(device()).AsType(data_type());
  const Tape tape = std::move(p.tapes.back());
  p.tapes.pop_back();
  auto [dxs, more] = p.PlanFor(p.graph.output()).Backward(tape, gradient, input_gradients);
  std::vector<Tensor> sums = gradients();
  for (size_t i = 0; i < sums.size(); ++i) AddGradient(more[i], &sums[i]);
  p.gradients = std::move(sums);
  return dxs;
}

std::vector<Tensor> Net::gradients() const {
  std::vector<Tensor> held = parts_->gradients.value_or(std::vector<Tensor>());
  held.resize(parts_->graph.params().size());
  return held;
}

std::vector<Tensor> Net::TakeGradients() {
  std::vector<Tensor> held = gradients();
  ApplyStatisticUpdates(std::exchange(parts_->pending, {}).statistics);
  parts_->gradients.reset();
  return held;
}

void Net::ClearSaved() {
  for (const auto& layer : layers()) layer->ClearSaved();
  parts_->tapes.clear();
  parts_->gradients.reset();
  parts_->pending = {};
}

void Net::Step(const Tensor& x, const Tensor& target, const Progress& progress) {
  Step(std::vector{x}, target, progress);
}

void Net::Step(const std::vector<Tensor>& inputs, const Tensor& target, const Progress& progress) {
  Parts& p = *parts_;
  p.RequireOptimizer();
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
    if (p.optimizer)
      p.optimizer->set_steps(p.optimizer->steps() - std::min(skipped, p.optimizer->steps()));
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
