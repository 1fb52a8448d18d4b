// RNN, GRU and LSTM. The usual cells predict with the rnn layer's kernels, and all else goes step
// by step in tensor operations.
#include <array>

#include "model/layer/recurrence.h"
#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

// One direction of a recurrent op.
class Cell {
 public:
  Cell(const Call& c, int64_t direction, size_t gates)
      : c_(c),
        direction_(direction),
        gates_(gates),
        recurrence_(Transpose(Own(2))),
        size_(recurrence_.shape(0)) {
    Require(recurrence_.shape() == Shape{size_, gates * size_}, "its recurrence has the shape {}",
            c[2].shape());
    biases_ = c.Has(3) ? Own(3) : Tensor({2 * gates * size_}, c.device, recurrence_.data_type());
    Require(biases_.shape() == Shape{2 * gates * size_}, "its bias has the shape {}",
            biases_.shape());
  }

  bool HasKernel() const {
    return !c_.inputs[1].by_gates.empty() && !c_.inputs[2].by_gates.empty() && !c_.Has(4) &&
           !c_.Has(7) && c_.Int("input_forget") == 0 && c_.Find("clip") == nullptr &&
           c_.Find("activations") == nullptr && (gates_ == 4 || c_.Int("linear_before_reset") != 0);
  }

  // All steps' outputs, and then each part of the last state.
  Tensors RunKernel(const Tensor& x, const Tensors& start, bool backwards) const {
    const Tensor biases = InOurGateOrder(Reshape(biases_, {2, gates_ * size_}), gates_);
    const Tensors own = {Index(c_.inputs[1].by_gates, {direction_}),
                         Index(c_.inputs[2].by_gates, {direction_}), Index(biases, {0}),
                         Index(biases, {1})};
    const Recurrence recurrence = {
        gates_ == 4 ? CellKind::kLstm : CellKind::kGru, backwards, own[0], own[1], own[2], own[3]};
    Require(own[0].shape(0) == gates_ * size_, "its weight has the shape {}", c_[1].shape());
    const Recurrence::Trace trace = recurrence.Forward(x, {start[0], start.back()});
    const Recurrence::State end = recurrence.End(trace);
    Tensors results = {recurrence.Outputs(trace), end.h, end.c};
    results.resize(1 + start.size());
    return results;
  }

  // All steps' terms that do not depend on the state.
  Tensor FromInputs(const Tensor& x) const {
    return MatMul(x, Transpose(Own(1))) + Gates(biases_, 0, gates_);
  }

  Tensors Start(size_t batch, bool batch_first) const {
    Tensors state(gates_ == 4 ? 2 : 1, Tensor({batch, size_}, c_.device, recurrence_.data_type()));
    for (size_t i = 0; i < state.size(); ++i) {
      if (!c_.Has(5 + i)) continue;
      state[i] = Index(batch_first ? SwapAxes(c_[5 + i], 0, 1) : c_[5 + i], {direction_});
      Require(state[i].shape() == Shape{batch, size_}, "its first state has the shape {}",
              c_[5 + i].shape());
    }
    return state;
  }

  Tensors Step(const Tensor& x, const Tensors& state) const {
    if (gates_ == 3) return {Gru(x, state[0])};
    const Tensor sums = x + FromState(state[0]);
    return gates_ == 1 ? Tensors{Activate(sums, 0, 1)} : Lstm(sums, state[1]);
  }

 private:
  Tensor Own(size_t input) const { return Index(c_[input], {direction_}); }
  Tensor FromState(const Tensor& h) const {
    return Affine(h, recurrence_, Gates(biases_, gates_, gates_));
  }
  Tensor Gates(const Tensor& x, size_t first, size_t count = 1) const {
    return SliceOn(x, first * size_, (first + count) * size_, x.nDim() - 1);
  }

  // By function number `which` of the `count` that the op has. The gates' is the first of several.
  Tensor Activate(const Tensor& sums, int which, int count) const {
    const double limit = c_.Real("clip", HUGE_VAL);
    const Tensor x = limit == HUGE_VAL || which == 2 ? sums : Clip(sums, -limit, limit);
    std::string_view name = which == 0 && count > 1 ? "Sigmoid" : "Tanh";
    if (const AttributeProto* names = c_.Find("activations")) {
      const auto place = static_cast<int>((direction_ * count) + which);
      Require(place < names->strings_size(), "it names too few activations");
      name = names->strings(place);
    }
    if (name == "Sigmoid") return Sigmoid(x);
    Require(name == "Tanh" || name == "Relu", "the activation {} is not supported", name);
    return name == "Tanh" ? Tanh(x) : ReLU(x);
  }

  // The gates are update, reset and candidate.
  Tensor Gru(const Tensor& x, const Tensor& h) const {
    const Tensor sums = FromState(h);
    const Tensor gates = Activate(Gates(x, 0, 2) + Gates(sums, 0, 2), 0, 2);
    const Tensor recalled =
        c_.Int("linear_before_reset") != 0
            ? Gates(gates, 1) * Gates(sums, 2)
            : Affine(Gates(gates, 1) * h, Gates(recurrence_, 2), Gates(biases_, 5));
    const Tensor candidate = Activate(Gates(x, 2) + recalled, 1, 2);
    return candidate + (Gates(gates, 0) * (h - candidate));
  }

  // The gates are input, output, forget and candidate.
  Tensors Lstm(const Tensor& sums, const Tensor& before) const {
    const auto gate = [&](size_t i, const Tensor& cell) {
      return Activate(c_.Has(7) ? Gates(sums, i) + (Gates(Own(7), i) * cell) : Gates(sums, i), 0,
                      3);
    };
    const Tensor input = gate(0, before);
    const Tensor forget = c_.Int("input_forget") != 0 ? 1 - input : gate(2, before);
    const Tensor cell = (forget * before) + (input * Activate(Gates(sums, 3), 1, 3));
    return {gate(1, cell) * Activate(cell, 2, 3), cell};
  }

  const Call& c_;
  int64_t direction_;
  size_t gates_;
  Tensor recurrence_;
  size_t size_;
  Tensor biases_;  // Those of the input, and then those of the state.
};

// Gives all steps' outputs, and then each part of the last state.
Tensors RunDirection(const Call& c, const Cell& cell, bool backwards) {
  const bool batch_first = c.Int("layout") != 0;
  const Tensor x = batch_first ? SwapAxes(c[0], 0, 1) : c[0];
  Require(x.nDim() == 3 && x.shape(0) > 0, "it needs sequences with a step, got {}", c[0].shape());
  c.Loop(x.shape(0) * 16);
  Tensors state = cell.Start(x.shape(1), batch_first);
  if (cell.HasKernel()) return cell.RunKernel(x, state, backwards);
  Tensors steps = SplitOn(cell.FromInputs(x), Shape(x.shape(0), 1), 0);
  for (size_t i = 0; i < steps.size(); ++i) {
    const size_t t = backwards ? steps.size() - 1 - i : i;
    Tensors next = cell.Step(Squeeze(steps[t], 0), state);
    steps[t] = next[0];
    if (c.Has(4)) {  // A sequence that has ended keeps its state, and gives zeros.
      const Tensor running = Unsqueeze(Less(t, c[4]), 1);
      steps[t] = Where(running, next[0], 0);
      for (size_t k = 0; k < state.size(); ++k) next[k] = Where(running, next[k], state[k]);
    }
    state = std::move(next);
  }
  state.insert(state.begin(), Stack(steps));
  return state;
}

template <size_t kGates>
Tensors Recur(const Call& c) {
  const std::string_view direction = c.Choice("direction", {"forward", "reverse", "bidirectional"});
  std::vector<Tensors> results = {RunDirection(c, Cell(c, 0, kGates), direction == "reverse")};
  if (direction == "bidirectional") results.push_back(RunDirection(c, Cell(c, 1, kGates), true));
  Tensors outputs;
  for (size_t k = 0; k < results[0].size(); ++k) {
    Tensors parts;
    for (const Tensors& result : results) parts.push_back(result[k]);
    const int64_t axis = k == 0 ? 1 : 0;
    const Tensor y = parts.size() == 1 ? Unsqueeze(parts[0], axis) : Stack(parts, axis);
    outputs.push_back(c.Int("layout") == 0 ? y
                      : k == 0             ? Permute(y, {2, 0, 1, 3})
                                           : SwapAxes(y, 0, 1));
  }
  return outputs;
}

// clang-format off
constexpr auto kRecurrentOps = std::to_array<Op>({
    {"RNN", Recur<1>, "activations clip direction hidden_size layout", "xxxXSS", 2},
    {"GRU", Recur<3>, "activations clip direction hidden_size layout linear_before_reset", "xxxXSS", 2},
    {"LSTM", Recur<4>, "activations clip direction hidden_size input_forget layout", "xxxXSSSX", 3},
});
// clang-format on

}  // namespace

// Ours are input, forget, candidate and output, or reset, update and candidate.
Tensor InOurGateOrder(const Tensor& x, size_t gates) {
  if (x.shape(1) % gates != 0) return {};
  const Tensors parts = SplitOn(x, Shape(gates, x.shape(1) / gates), 1);
  return Concatenate(gates == 4 ? Tensors{parts[0], parts[2], parts[3], parts[1]}
                                : Tensors{parts[1], parts[0], parts[2]},
                     1);
}

std::span<const Op> RecurrentOps() { return kRecurrentOps; }

}  // namespace singa::onnx
