// The members of Net that set up its training, and that train in three separate parts.
#include <utility>

#include "model/net/data_parallel.h"
#include "model/net/parts.h"
#include "model/statistics.h"

namespace singa {
namespace {

// The random streams that one layer can use within one Forward.
constexpr uint32_t kStreamsPerForward = 256;

}  // namespace

void Net::Parts::RequireNoTapes(const char* action) const {
  Require(tapes.empty(), "cannot {} between Forward and Backward; call ClearSaved", action);
}

void Net::Parts::Advance(const Progress& progress, const std::function<void()>& work) {
  updater.Advance(progress, options.device, work);
  forwards = 0;
  ++steps;
}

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

const std::shared_ptr<Optimizer>& Net::optimizer() const { return parts_->updater.optimizer(); }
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

void Net::Compile(std::shared_ptr<Optimizer> optimizer, std::shared_ptr<Loss> loss) {
  parts_->updater.SetOptimizer(std::move(optimizer));
  parts_->loss = std::move(loss);
  parts_->replayer.reset();
  parts_->largest_batch = 0;
}

void Net::Update(const Progress& progress) {
  Parts& p = *parts_;
  p.updater.RequireOptimizer();
  Require(p.gradients.has_value(), "Update needs an earlier Backward");
  p.Advance(progress, [&] { p.updater.Apply(*p.gradients, p.pending, {}); });
  p.gradients.reset();
  p.pending = {};
}

std::map<std::string, Tensor> Net::TrainingState() const { return parts_->updater.State(); }

void Net::Freeze(const std::string& pattern) {
  parts_->RequireNoTapes("freeze layers");
  parts_->graph.Freeze(pattern);
  parts_->Invalidate();
}

void Net::SetProjection(const std::string& param, std::function<void(Tensor&)> projection) {
  const size_t index = parts_->graph.FindParam(param);
  Require(parts_->graph.params()[index].learns, "\"{}\" does not learn, so it is never projected",
          param);
  parts_->updater.SetProjection(index, std::move(projection));
}

}  // namespace singa
