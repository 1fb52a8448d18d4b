#include "model/net/gradient_state.h"

#include <algorithm>
#include <utility>

#include "core/tensor/trace.h"
#include "model/statistics.h"
#include "singa-like/core/autograd.h"

namespace singa {

void GradientState::RequireNoForwards(const char* action) const {
  Require(tapes_.empty(), "cannot {} between Forward and Backward; call ClearSaved", action);
}

void GradientState::Settle(const Pending& due) {
  std::vector<StatisticUpdate> now;
  for (const StatisticUpdate& update : due.statistics)
    (update.deferred ? pending_.statistics : now).push_back(update);
  ApplyStatisticUpdates(now);
  for (const auto& [param, gain] : due.gains) RaiseGain(param, gain, &pending_.gains);
  clock_.CountForward();
}

Tensor GradientState::Forward(const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> x = predictor_.Conform(inputs);
  Tape tape = clock_.NewTape(x[0].shape(0));
  Tensor output = predictor_.PlanForOutput().Train(x, clock_.NextKey(), &tape);
  Settle(std::exchange(tape.pending, {}));
  tapes_.push_back(std::move(tape));
  return output;
}

std::vector<Tensor> GradientState::Backward(const Tensor& dy, bool input_gradients) {
  Require(!tapes_.empty(), "Backward needs an earlier Forward with kTrain");
  Require(
      tapes_.back().steps == clock_.steps(),
      "the weights were updated since this Backward's Forward; call ClearSaved, and Forward again");
  const Plan& plan = predictor_.PlanForOutput();
  const Shape expected = plan.ShapeIn(tapes_.back(), predictor_.graph().output());
  Require(dy.shape() == expected, "Backward: the last output has the shape {}, got a gradient {}",
          expected, dy.shape());
  const NetOptions& options = predictor_.options();
  const Tensor gradient = dy.Detach().To(options.device).AsType(options.data_type);
  const Tape tape = std::move(tapes_.back());
  tapes_.pop_back();
  auto [dxs, sums] = plan.Backward(tape, gradient, {.input_gradients = input_gradients});
  for (size_t i = 0; gradients_ && i < sums.size(); ++i) AddGradient((*gradients_)[i], &sums[i]);
  gradients_ = std::move(sums);
  return dxs;
}

Tensor GradientState::Call(int flag, const std::vector<Tensor>& inputs) {
  Require(flag == kTrain || flag == kEval, "the flag is kTrain or kEval, got {}", flag);
  const Plan& plan = predictor_.PlanForOutput();
  if (flag == kEval && !IsRecording() && !IsTracing())
    return plan.Evaluate(predictor_.Conform(inputs));
  Require(flag == kEval || !clock_.group(),
          "a trace does not sum gradients over a group's processes; train the net with Step, or "
          "with Forward and Backward");
  Pending due;
  Tensor output = plan.Trace(flag, predictor_.Conform(inputs, true), clock_.NextKey(), &due);
  for (StatisticUpdate& update : due.statistics) update.deferred = false;  // No Update need come.
  if (flag == kTrain) Settle(due);
  return output;
}

std::vector<Tensor> GradientState::Gradients() const {
  const Graph& graph = predictor_.graph();
  std::vector<Tensor> sums = gradients_.value_or(std::vector<Tensor>());
  sums.resize(graph.params().size());
  const std::vector<Tensor> leaves = graph.ParamLeaves();
  for (size_t i = 0; i < sums.size(); ++i) {
    if (graph.params()[i].learns) AddGradient(leaves[i].grad().Detach(), &sums[i]);
  }
  return sums;
}

std::vector<Tensor> GradientState::TakeGradients() {
  std::vector<Tensor> held = Gradients();
  ApplyStatisticUpdates(pending_.statistics);
  DropGradients();
  return held;
}

void GradientState::Update(const Progress& progress) {
  updater_.RequireOptimizer();
  const std::vector<Tensor> held = Gradients();
  Require(gradients_ || !std::ranges::all_of(held, &Tensor::empty),
          "Update needs an earlier Backward");
  clock_.Advance(updater_, progress, [&] { updater_.Apply(held, pending_, {}); });
  DropGradients();
}

void GradientState::DropGradients() {
  ZeroGrad(predictor_.graph().ParamLeaves());
  gradients_.reset();
  pending_ = {};
}

void GradientState::Reset() {
  for (; !tapes_.empty(); tapes_.pop_back()) predictor_.PlanForOutput().Discard(tapes_.back());
  gradients_.reset();
  pending_ = {};
}

void GradientState::Clear() {
  Reset();
  DropGradients();
}

}  // namespace singa
