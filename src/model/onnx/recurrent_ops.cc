// RNN, GRU and LSTM, step by step.
#include <array>

#include "core/tensor/recurrent_ops.h"
#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

// ONNX's order of an LSTM's gates is input, output, forget, candidate. Ours has the output last.
Tensor InOurOrder(const Tensor& x) {
  const size_t size = x.shape().back() / 4;
  const Tensors parts = SplitOn(x, {size, size, 2 * size}, -1);
  return Concatenate({parts[0], parts[2], parts[1]}, -1);
}

// One direction of a recurrent op.
class Cell {
 public:
  Cell(const Call& c, int64_t direction, size_t gates)
      : c_(c),
        direction_(direction),
        gates_(gates),
        recurrence_(Contiguous(Matrix(2))),
        size_(recurrence_.shape(0)) {
    Require(recurrence_.shape() == Shape{size_, gates * size_}, "its recurrence has the shape {}",
            c[2].shape());
    const Tensor biases =
        c.Has(3) ? Own(3) : Tensor({2 * gates * size_}, c.device, recurrence_.data_type());
    biases_ = SplitOn(biases, {gates * size_, gates * size_}, 0);
    if (gates != 4) return;
    for (Tensor& bias : biases_) bias = InOurOrder(bias);
    has_kernel_ = !c.inputs[2].for_lstm.empty() && !c.Has(7) && c.Int("input_forget") == 0 &&
                  c.Find("clip") == nullptr && c.Find("activations") == nullptr;
  }

  // All steps' terms that do not depend on the state.
  Tensor FromInputs(const Tensor& x) const { return MatMul(x, Matrix(1)) + biases_[0]; }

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
    if (has_kernel_) {
      CellStep step = {CellKind::kLstm, Contiguous(x), Contiguous(state[1]),
                       Tensor::Uninitialized(state[1].shape(), x.device(), x.data_type())};
      Tensor h = Tensor::UninitializedLike(step.memory);
      StepCell(Affine(state[0], recurrence_, biases_[1]), &step, &h);
      return {h, step.memory};
    }
    const Tensor sums = x + Affine(state[0], recurrence_, biases_[1]);
    return gates_ == 1 ? Tensors{Activate(sums, 0, 1)} : Lstm(sums, state[1]);
  }

 private:
  Tensor Own(size_t input) const { return Index(c_[input], {direction_}); }
  // [inputs, gates·size].
  Tensor Matrix(size_t input) const {
    if (gates_ != 4) return Transpose(Own(input));
    const Tensor& ready = c_.inputs[input].for_lstm;
    return Index(ready.empty() ? ForLstm(c_[input]) : ready.To(c_.device), {direction_});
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
    const Tensor sums = Affine(h, recurrence_, biases_[1]);
    const Tensor gates = Activate(Gates(x, 0, 2) + Gates(sums, 0, 2), 0, 2);
    const Tensor recalled =
        c_.Int("linear_before_reset") != 0
            ? Gates(gates, 1) * Gates(sums, 2)
            : Affine(Gates(gates, 1) * h, Gates(recurrence_, 2), Gates(biases_[1], 2));
    const Tensor candidate = Activate(Gates(x, 2) + recalled, 1, 2);
    return candidate + (Gates(gates, 0) * (h - candidate));
  }

  Tensors Lstm(const Tensor& sums, const Tensor& before) const {
    const auto gate = [&](size_t i, size_t peephole, const Tensor& cell) {
      return Activate(
          c_.Has(7) ? Gates(sums, i) + (Gates(Own(7), peephole) * cell) : Gates(sums, i), 0, 3);
    };
    const Tensor input = gate(0, 0, before);
    const Tensor forget = c_.Int("input_forget") != 0 ? 1 - input : gate(1, 2, before);
    const Tensor cell = (forget * before) + (input * Activate(Gates(sums, 2), 1, 3));
    return {gate(3, 1, cell) * Activate(cell, 2, 3), cell};
  }

  const Call& c_;
  int64_t direction_;
  size_t gates_;
  Tensor recurrence_;
  size_t size_;
  Tensors biases_;
  bool has_kernel_ = false;  // Which cannot be differentiated.
};

// Gives all steps' outputs, and then each part of the last state.
Tensors RunDirection(const Call& c, const Cell& cell, bool backwards) {
  const bool batch_first = c.Int("layout") != 0;
  const Tensor x = cell.FromInputs(batch_first ? SwapAxes(c[0], 0, 1) : c[0]);
  Require(x.nDim() == 3 && x.shape(0) > 0, "it needs sequences with a step, got {}", c[0].shape());
  c.Loop(x.shape(0) * 16);
  Tensors steps = SplitOn(x, Shape(x.shape(0), 1), 0);
  Tensors state = cell.Start(x.shape(1), batch_first);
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
    const Tensor y = Stack(parts, k == 0 ? 1 : 0);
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

Tensor ForLstm(const Tensor& weight) { return Contiguous(InOurOrder(SwapAxes(weight, 1, 2))); }

std::span<const Op> RecurrentOps() { return kRecurrentOps; }

}  // namespace singa::onnx
