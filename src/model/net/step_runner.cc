#include "model/net/step_runner.h"

#include <algorithm>
#include <utility>

#include "core/device/backend.h"
#include "core/device/profiler.h"
#include "core/tensor/access.h"
#include "core/tensor/training_ops.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/net/batch_gradients.h"
#include "model/net/footprint.h"
#include "singa-like/core/log.h"

namespace singa {

void StepRunner::Invalidate() {
  replayer_.reset();
  largest_input_ = 0;
}

void StepRunner::set_accumulate(size_t parts) {
  Require(parts > 0, "accumulate must be at least 1");
  if (std::exchange(accumulate_, parts) != parts) Invalidate();
}

// In a group the gradients are summed first, and a user's layer may throw halfway.
bool StepRunner::UpdatesEarly() const {
  const auto& nodes = predictor_.graph().nodes();
  const auto is_ours = [](const Graph::Node& node) { return IsBuiltIn(*node.layer); };
  return !clock_.group() && updater_.CanUpdateEarly() && std::ranges::all_of(nodes, is_ours);
}

void StepRunner::Run(const std::vector<Tensor>& inputs, const Tensor& target, const Tensor& weights,
                     const RandomKey& key) {
  const size_t samples = inputs[0].shape(0);
  // All processes take equally many parts, even empty ones.
  const size_t parts = clock_.group() ? accumulate_ : std::clamp<size_t>(samples, 1, accumulate_);
  BatchGradients batch(predictor_, clock_, target, weights, samples);
  for (size_t part = 1; part < parts; ++part) {
    batch.Forward(inputs, key, samples * part / parts, false);
    batch.Backward(false, nullptr);
  }
  batch.Forward(inputs, key, samples, parts == 1);

  // Nothing has changed so far, and nothing will if the loss is not finite.
  Tensor updated_totals = totals_.Clone();
  const Tensor halted = SliceRows(updated_totals, kHalted, kHalted + 1);
  const auto tally = [&] {
    Tally(batch.score().losses, batch.score().hits, batch.score().counted, &updated_totals);
  };
  if (UpdatesEarly()) {
    tally();
    updater_.UpdateEarly(halted, [&](auto early) { batch.Backward(true, std::move(early)); });
  } else {
    batch.Backward(true, nullptr);
    tally();
  }
  updater_.Apply(batch.sums(), batch.pending(), halted);
  totals_.CopyData(updated_totals);
  samples_of_all_ += batch.samples_elsewhere();  // A step in a group is never replayed.
}

std::string StepRunner::UnrecordablePart() const {
  for (const Graph::Node& node : predictor_.graph().nodes()) {
    if (!TraitsOf(*node.layer).recordable) return node.place;
  }
  return IsBuiltIn(*predictor_.loss()) ? updater_.UsersPart() : "the loss";
}

void StepRunner::Queue(std::vector<Tensor> inputs, const Tensor& target, const Tensor& weights) {
  const RandomKey random = clock_.NextKey();
  const std::shared_ptr<Device>& device = predictor_.options().device;
  // NCCL would need every process to record at the same step.
  if (clock_.group() || !DeviceAccess::BackendOf(*device).can_record() ||
      DeviceAccess::ProfilerOf(*device).active())
    return Run(inputs, target, weights, random);
  if (const std::string part = UnrecordablePart(); !part.empty()) {
    if (!std::exchange(said_eager_, true)) {
      Warn(fmt::format(
          "{} cannot be recorded, so training steps on {} run eagerly and not as one graph", part,
          device->name()));
    }
    return Run(inputs, target, weights, random);
  }

  if (!replayer_ || recorded_revision_ != updater_.revision()) {
    updater_.State();  // What outlives a step is created outside it.
    recorded_revision_ = updater_.revision();
    replayer_.reset();
    replayer_ = std::make_unique<Replayer>(device);
  }
  // A replay does not raise the parameters' versions, so mutable_address does that here.
  std::vector<uint64_t> key = {
      random.stream, std::hash<std::string>()(predictor_.loss()->conf().SerializeAsString())};
  for (Tensor& value : predictor_.graph().ParamValues())
    key.push_back(reinterpret_cast<uintptr_t>(value.mutable_address()));
  const auto count = std::ssize(inputs);
  inputs.push_back(target);
  if (!weights.empty()) inputs.push_back(weights);
  replayer_->Run(std::move(key), inputs, [&](const std::vector<Tensor>& fixed) {
    Run({fixed.begin(), fixed.begin() + count}, fixed[count],
        weights.empty() ? weights : fixed.back(), random);
  });
}

void StepRunner::Step(const Net& net, const std::vector<Tensor>& inputs, const Tensor& target,
                      const Tensor& weights, const Progress& progress) {
  updater_.RequireOptimizer();
  const Objective objective(predictor_.RequireLoss());
  const std::vector<Tensor> x = predictor_.Conform(inputs);
  Require(!IsTracked(target),
          "the target requires a gradient, which a step would not give it; detach it (Detach)");
  const Shape sample = OutputSampleFor(net.output_shape(), target);
  const Shape output = WithBatch(x[0].shape(0), sample);
  Tensor t = objective.Conform(
      target.Detach(),
      {.prediction = output, .type = net.data_type(), .device = net.device(), .may_wait = false});
  // Values keep their axes until the output is known, which must have the same.
  if (Varies(net.output_shape()) && IsFloating(t.data_type())) t = Reshape(t, target.shape());
  Require(weights.empty() || weights.shape() == Shape{x[0].shape(0)},
          "expected one weight for each of the {} samples, but their shape is {}", x[0].shape(0),
          weights.shape());
  const Tensor w =
      weights.empty() ? weights : weights.Detach().AsType(net.data_type()).To(net.device());
  if (x[0].Size() > largest_input_) {
    RequireRoomForStep(net, x, t);
    largest_input_ = x[0].Size();
  }
  totals_ =
      totals_.empty() ? Tensor({kTotalsEntries}, net.device(), kFloat64) : totals_.To(net.device());

  clock_.Advance(updater_, progress, [&] { Queue(x, t, w); });
  with_hits_ = objective.Classifies(t, Product(sample));
  of_tokens_ = objective.JudgesTokens(t);
  of_pixels_ = objective.JudgesEachPixel(t);
  samples_of_all_ += x[0].shape(0);
  const double weight = std::max<double>(static_cast<double>(x[0].shape(0)), 1);
  samples_ += weight;
  outputs_ += weight * static_cast<double>(Product(sample));
  ++queued_;
}

Metrics StepRunner::TakeMetrics() {
  if (queued_ == 0) return {};
  const std::vector<double> totals = totals_.ToVector<double>();
  totals_.SetValue(0);
  const double outputs = std::exchange(outputs_, 0) / std::exchange(samples_, 0);
  const size_t samples = std::exchange(samples_of_all_, 0);
  const uint64_t skipped = std::exchange(queued_, 0) - static_cast<uint64_t>(totals[kStepCount]);
  if (skipped > 0) {
    clock_.set_steps(clock_.steps() - std::min(skipped, clock_.steps()));
    if (Optimizer* optimizer = updater_.optimizer().get())
      optimizer->set_steps(optimizer->steps() - std::min(skipped, optimizer->steps()));
    throw DivergenceError(
        fmt::format("the loss is not finite at step {}; lower the learning rate, or check the data",
                    clock_.steps() + 1));
  }
  Metrics metrics = Objective(predictor_.RequireLoss()).ToMetrics(totals, outputs, with_hits_);
  metrics.of_tokens = of_tokens_;
  if (of_pixels_) metrics.pixels = std::exchange(metrics.samples, samples);
  return metrics;
}

}  // namespace singa
