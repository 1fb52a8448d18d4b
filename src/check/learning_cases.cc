// Softmax, losses, recurrent cells and optimizers.
#include <fmt/format.h>

#include "check/op_case.h"
#include "check/sizes.h"
#include "core/tensor/recurrent_ops.h"
#include "core/tensor/training_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"

namespace singa::check {
namespace {

template <class Enum>
using Named = std::initializer_list<std::pair<Enum, const char*>>;

std::vector<Tensor> Losses(LossKind kind, const Shape& shape, Operands& make) {
  const bool probabilities =
      kind == LossKind::kCrossEntropy || kind == LossKind::kBinaryCrossEntropy;
  const Tensor x = probabilities ? make.Random(shape, 0.05, 0.95) : make.Random(shape, -4, 4);
  std::vector<Tensor> results;
  for (const Tensor& target : {make.Indices({shape[0]}, shape[1]), make.Random(shape, 0, 1)}) {
    Tensor gradient;
    results.push_back(ComputeLoss({kind, 1, 0.5}, x, target, &gradient));
    results.push_back(gradient);
  }
  return results;
}

std::vector<Tensor> HitsAndTally(const Shape& shape, Operands& make) {
  const Tensor x = make.Coarse(shape);
  const Tensor labels = make.Indices({shape[0]}, shape[1]);
  const Tensor hits = ComputeHits(x, labels, 2);
  Tensor totals({kTotalsEntries}, make.device(), kFloat64);
  for (int step = 0; step < 2; ++step) Tally(make.Random({shape[0]}, 0, 3), hits, {}, &totals);
  return {ComputeHits(x, labels, 1), hits, totals};
}

std::vector<Tensor> CellBothWays(CellKind kind, size_t samples, size_t width, Operands& make) {
  const Shape units = {samples, width};
  const Shape gates = {samples, GateCount(kind) * width};
  const auto random_if = [&](bool wanted, const Shape& shape) {
    return wanted ? make.Random(shape) : Tensor();
  };
  CellStep step = {kind, make.Coarse(gates), random_if(HasMemory(kind), units),
                   random_if(HasMemory(kind), units)};
  CellGradients gradients = {make.Random(gates), random_if(kind == CellKind::kGru, gates),
                             random_if(HasMemory(kind), units)};
  Tensor h = make.Random(units);
  StepCell(make.Coarse(gates), &step, &h);
  StepCellGradient(step, make.Random(units), &gradients);
  return {h, step.memory, gradients.from_input, gradients.from_state, gradients.carried};
}

std::vector<Tensor> CellsInTime(CellKind kind, size_t samples, size_t width, Operands& make) {
  const size_t gates = GateCount(kind) * width;
  const Shape states = {4, samples, width};
  CellRun run = {kind, width % 2 == 0, make.Random({3, samples, gates}), make.Random(states),
                 HasMemory(kind) ? make.Random(states) : Tensor()};
  const Tensor weight = make.Random({gates, width}) / width;
  RunCells(weight, make.Random({gates}), &run);
  return {run.gates, run.states, run.memory};
}

std::vector<Tensor> Updates(UpdateRule rule, const std::vector<size_t>& sizes, Operands& make) {
  std::vector<UpdateItem> items;
  for (const size_t size : sizes) {
    UpdateItem& item = items.emplace_back(
        UpdateItem{make.Random({size}), make.Random({size}), {}, 0.5, 0.01, 0.25});
    for (int i = 0; i < StateCount(rule); ++i) item.state[i] = make.Random({size}, 0.1, 1);
  }
  const Tensor clock = Tensor::From<double>({kClockEntries}, {3, 0.2}, make.device());
  for (const double halted : {0, 1, 0})
    Update({.rule = rule, .momentum = 0.9}, items, clock,
           Tensor::From<double>({1}, {halted}, make.device()));
  std::vector<Tensor> results;
  for (const UpdateItem& item : items) {
    results.push_back(item.value);
    results.insert(results.end(), item.state.begin(), item.state.end());
  }
  return results;
}

}  // namespace

void AddLearningCases(std::vector<OpCase>& cases) {
  const auto add = [&](std::string op, std::string shape, const auto& run) {
    cases.push_back({std::move(op), std::move(shape), Rounding::kFew, run});
  };
  for (const Shape& shape : ScoreSizes()) {
    add("softmax", ToString(shape), [=](Operands& make) {
      const Tensor y = SoftMax(make.Random(shape, -505, -495));
      return std::vector{y, SoftMaxGradient(y, make.Random(shape))};
    });
    add("hits and totals", ToString(shape),
        [=](Operands& make) { return HitsAndTally(shape, make); });
    using enum LossKind;
    for (const auto& loss : Named<LossKind>{{kSoftmaxCrossEntropy, "softmax cross-entropy"},
                                            {kSigmoidCrossEntropy, "sigmoid cross-entropy"},
                                            {kCrossEntropy, "cross-entropy"},
                                            {kBinaryCrossEntropy, "binary cross-entropy"},
                                            {kSquaredError, "squared error"}}) {
      add(loss.second, ToString(shape),
          [=](Operands& make) { return Losses(loss.first, shape, make); });
    }
  }

  for (const auto& cell : Named<CellKind>{{CellKind::kRelu, "ReLU cell"},
                                          {CellKind::kTanh, "tanh cell"},
                                          {CellKind::kLstm, "LSTM cell"},
                                          {CellKind::kGru, "GRU cell"}}) {
    for (const size_t width : kAwkwardSizes) {
      const size_t samples = width == 33 ? 67 : 2;
      add(cell.second, ToString({samples, width}),
          [=](Operands& make) { return CellBothWays(cell.first, samples, width, make); });
    }
    for (const Shape& size : {Shape{1, 5}, {1, 200}, {3, 17}}) {
      cases.push_back(
          {fmt::format("{} in time", cell.second), ToString(size), Rounding::kProducts,
           [=](Operands& make) { return CellsInTime(cell.first, size[0], size[1], make); }});
    }
  }

  std::vector<size_t> many(300, 3);  // More than one launch takes.
  many[40] = 70001;
  add("momentum update", "300 tensors",
      [=](Operands& make) { return Updates(UpdateRule::kMomentum, many, make); });
  const std::vector<size_t> awkward(kAwkwardSizes.begin(), kAwkwardSizes.end());
  using enum UpdateRule;
  for (const auto& rule : Named<UpdateRule>{{kSgd, "SGD"},
                                            {kMomentum, "momentum"},
                                            {kNesterov, "Nesterov"},
                                            {kAdagrad, "Adagrad"},
                                            {kRmsProp, "RMSprop"},
                                            {kAdam, "Adam"},
                                            {kAdamW, "AdamW"},
                                            {kAmsGrad, "AMSGrad"},
                                            {kBlend, "running mean"}}) {
    add(fmt::format("{} update", rule.second), "sizes " + ToString(awkward),
        [=](Operands& make) { return Updates(rule.first, awkward, make); });
  }
}

}  // namespace singa::check
