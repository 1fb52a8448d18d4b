#include "singa-like/model/layer/rnn.h"

#include <array>
#include <cmath>

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/recurrence.h"
#include "model/settings.h"
#include "singa-like/core/tensor_compat.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

struct CellType {
  std::string_view name;
  CellKind kind;
};
constexpr std::array<CellType, 4> kCellTypes = {{{"relu", CellKind::kRelu},
                                                 {"tanh", CellKind::kTanh},
                                                 {"lstm", CellKind::kLstm},
                                                 {"gru", CellKind::kGru}}};

struct DirectionType {
  std::string_view name;
  size_t count;
};
constexpr std::array<DirectionType, 2> kDirectionTypes = {
    {{"unidirectional", 1}, {"bidirectional", 2}}};

constexpr size_t kMaxStacks = 1024;
enum RecurrenceParam { kWeightIh, kWeightHh, kBiasIh, kBiasHh, kRecurrenceParams };

CellKind KindOf(const RNN& rnn) { return FindType(kCellTypes, rnn.rnn_mode(), "rnn_mode").kind; }

Recurrence RecurrenceOf(const RNN& rnn, size_t stack, bool reverse) {
  return {KindOf(rnn),
          reverse,
          rnn.weight_ih(stack, reverse),
          rnn.weight_hh(stack, reverse),
          rnn.bias_ih(stack, reverse),
          rnn.bias_hh(stack, reverse)};
}

bool IsSequence(const Shape& sample) {
  return (sample.size() == 2 || (sample.size() == 3 && sample[0] == 1)) &&
         Product(WithVarying(sample, 1)) > 0 && sample.back() != kVaries;
}

// Between [N, T, K] and [T, N, K].
Tensor SwapTime(const Tensor& x) { return Transpose(x, {1, 0, 2}); }

// The step of [T, ...] with which a direction ends.
Tensor FinalStep(const Tensor& sequence, bool reverse) {
  const size_t t = reverse ? 0 : sequence.shape(0) - 1;
  return SliceRows(sequence, t, t + 1);
}

}  // namespace

void RNN::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  Require(IsSequence(in_sample), "needs sequences, [T, F] or [1, T, F], got {}", in_sample);
  Require(hidden_size() > 0, "needs rnn_conf.hidden_size above 0");
  Require(1 <= num_stacks() && num_stacks() <= kMaxStacks, "num_stacks must be in [1, {}], got {}",
          kMaxStacks, num_stacks());
  Require(0 <= dropout() && dropout() < 1, "dropout must be in [0, 1), got {}", dropout());
  Require(dropout() == 0 || num_stacks() > 1,
          "dropout acts between stacks, so it needs num_stacks above 1; or add a dropout layer");
  Require(ToLower(input_mode()) == "linear", R"(input_mode must be "linear", got "{}")",
          input_mode());
  num_directions_ = FindType(kDirectionTypes, direction(), "direction").count;
  out_sample_shape_ = SampleShape(OutputShape(1, in_sample[in_sample.size() - 2]));

  FillerConf filler;
  filler.set_type("uniform");
  filler.set_max(1 / std::sqrt(static_cast<double>(hidden_size())));
  filler.set_min(-filler.max());
  const size_t gates = GateCount(KindOf(*this)) * hidden_size();
  for (size_t stack = 0; stack < num_stacks(); ++stack) {
    const size_t inputs = stack == 0 ? in_sample.back() : num_directions_ * hidden_size();
    for (size_t d = 0; d < num_directions_; ++d) {
      const std::string suffix = fmt::format("_l{}{}", stack, d == 0 ? "" : "_reverse");
      AddParam({"weight_ih" + suffix}, {gates, inputs}, filler);
      AddParam({"weight_hh" + suffix}, {gates, hidden_size()}, filler);
      AddParam({"bias_ih" + suffix}, {gates}, filler);
      AddParam({"bias_hh" + suffix}, {gates}, filler);
    }
  }
}

const Tensor RNN::Forward(int flag, const Tensor& x) {
  const size_t features = input_size();
  Require(x.nDim() > 2 && IsSequence(SampleShape(x.shape())) && x.shape().back() == features,
          "expected a batch [N, T, {0}] or [N, 1, T, {0}], got {1}", features, x.shape());
  const size_t steps = x.shape(x.nDim() - 2);
  Tensor values = Contiguous(SwapTime(Reshape(x, {x.shape(0), steps, features})));
  for (size_t stack = 0; stack < num_stacks(); ++stack) {
    if (stack > 0 && dropout() > 0 && flag == kTrain && !context().evaluating) {
      // Drawn with the batch first, so that a sample's mask depends only on its place in it.
      const double kept = 1 - dropout();
      const Tensor mask =
          SwapTime(BernoulliLike(SwapTime(values), kept, NextRandomKey(), 1 / kept));
      Save(mask);
      values *= mask;
    }
    values = ForwardStack(flag, stack, values);
  }
  if (flag == kTrain) SaveShape(x.shape());
  return Reshape(Contiguous(SwapTime(values)), OutputShape(x.shape(0), steps));
}

const Gradients RNN::Backward(int /*flag*/, const Tensor& dy) {
  const Shape x_shape = Restore().shape();
  const size_t steps = x_shape[x_shape.size() - 2];
  RequireGradientShape(dy, OutputShape(x_shape[0], steps));
  Tensor gradient =
      SwapTime(Reshape(dy, {x_shape[0], return_sequences() ? steps : 1, dy.shape().back()}));
  Gradients result = {{}, std::vector<Tensor>(num_stacks() * num_directions_ * kRecurrenceParams)};
  for (size_t stack = num_stacks(); stack-- > 0;) {
    gradient = BackwardStack(stack, gradient, &result.second);
    if (stack > 0 && dropout() > 0 && !context().evaluating) gradient *= Restore();
  }
  if (context().input_gradient) result.first = Reshape(Contiguous(SwapTime(gradient)), x_shape);
  return result;
}

// The last stack gives a single step unless sequences are returned.
Tensor RNN::ForwardStack(int flag, size_t stack, const Tensor& x) {
  const bool all_steps = return_sequences() || stack + 1 < num_stacks();
  std::vector<Tensor> outputs;
  for (size_t d = 0; d < num_directions_; ++d) {
    const Recurrence recurrence = RecurrenceOf(*this, stack, d == 1);
    const Recurrence::Trace trace = recurrence.Forward(x);
    const Tensor states = recurrence.Outputs(trace);
    outputs.push_back(all_steps ? states : FinalStep(states, d == 1));
    if (flag != kTrain) continue;
    Save(trace.memory);
    Save(trace.states);
    Save(trace.gates);
  }
  if (flag == kTrain) Save(x);
  return ConcatOn(outputs, 2);
}

Tensor RNN::BackwardStack(size_t stack, const Tensor& dy, std::vector<Tensor>* param_gradients) {
  const Tensor x = Restore();
  const bool to_input = stack > 0 || context().input_gradient;
  Tensor dx = to_input ? Tensor::UninitializedLike(RowsOfSteps(x)) : Tensor();
  for (size_t d = num_directions_; d-- > 0;) {
    const Recurrence recurrence = RecurrenceOf(*this, stack, d == 1);
    const Recurrence::Trace trace = {Restore(), Restore(), Restore()};  // Braces keep the order.
    Tensor dh = Tensor::UninitializedLike(recurrence.Outputs(trace));
    const bool all_steps = dy.shape(0) == dh.shape(0);
    if (!all_steps) dh.SetValue(0);
    (all_steps ? Tensor(dh) : FinalStep(dh, d == 1))
        .CopyData(SliceOn(dy, d * hidden_size(), (d + 1) * hidden_size(), 2));

    const auto [from_input, from_state] = recurrence.Backward(trace, dh);
    if (to_input) Mult(1, from_input, recurrence.weight_ih, d + 1 < num_directions_ ? 1 : 0, &dx);
    if (!context().param_gradients) continue;
    Tensor* out = &(*param_gradients)[FirstParam(stack, d == 1)];
    out[kWeightIh] = Mult(Transpose(from_input), RowsOfSteps(x));
    out[kWeightHh] = Mult(Transpose(from_state), RowsOfSteps(recurrence.Earlier(trace)));
    out[kBiasIh] = Sum(from_input, 0);
    out[kBiasHh] =
        from_state.SharesMemoryWith(from_input) ? out[kBiasIh].Clone() : Sum(from_state, 0);
  }
  return to_input ? Reshape(dx, x.shape()) : Tensor();
}

double RNN::flops() const {
  double weights = 0;
  for (size_t stack = 0; stack < num_stacks(); ++stack) {
    weights += static_cast<double>(weight_ih(stack).Size() + weight_hh(stack).Size());
  }
  return 2 * weights *
         static_cast<double>(num_directions_ * WithVarying(in_sample_shape(), 1).end()[-2]);
}

const Tensor& RNN::weight_ih(size_t stack, bool reverse) const {
  return param(FirstParam(stack, reverse) + kWeightIh);
}
const Tensor& RNN::weight_hh(size_t stack, bool reverse) const {
  return param(FirstParam(stack, reverse) + kWeightHh);
}
const Tensor& RNN::bias_ih(size_t stack, bool reverse) const {
  return param(FirstParam(stack, reverse) + kBiasIh);
}
const Tensor& RNN::bias_hh(size_t stack, bool reverse) const {
  return param(FirstParam(stack, reverse) + kBiasHh);
}

size_t RNN::FirstParam(size_t stack, bool reverse) const {
  RequireSetUp();
  Require(stack < num_stacks(), "there is no stack {} among {}", stack, num_stacks());
  Require(!reverse || num_directions_ == 2, "a unidirectional RNN has no reverse parameters");
  return (stack * num_directions_ + (reverse ? 1 : 0)) * kRecurrenceParams;
}

Shape RNN::OutputShape(size_t batch, size_t steps) const {
  const size_t width = num_directions_ * hidden_size();
  return return_sequences() ? Shape{batch, steps, width} : Shape{batch, width};
}

LayerTraits RNN::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.traceable = false;
  return traits;
}

}  // namespace singa
