#include "singa-like/model/layer/rnn.h"

#include <array>
#include <cmath>

#include "core/tensor/trace.h"
#include "core/varying_axes.h"
#include "model/built_in.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/recurrence.h"
#include "model/settings.h"
#include "singa-like/core/tensor_compat.h"
#include "singa-like/core/tensor_index.h"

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

// Views of one stack's and direction's part of h and c.
Recurrence::State PartOf(const std::vector<Tensor>& state, size_t part) {
  const auto of = [&](size_t i) {
    return i < state.size() ? Index(state[i], {Range{}, static_cast<int64_t>(part)}) : Tensor();
  };
  return {of(0), of(1)};
}

void WriteState(Recurrence::State to, const Recurrence::State& from) {
  if (!to.h.empty()) to.h.CopyData(from.h);
  if (!to.c.empty()) to.c.CopyData(from.c);
}

}  // namespace

void RNN::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  takes_state_ = false;
  Require(!channels_first() || in_sample.size() == 2,
          "channels_first needs sequences [F, T], got {}", in_sample);
  const Shape sequence = channels_first() ? Shape{in_sample[1], in_sample[0]} : in_sample;
  Require(IsSequence(sequence), "needs sequences, [T, F] or [1, T, F], got {}", sequence);
  Require(hidden_size() > 0, "needs rnn_conf.hidden_size above 0");
  Require(1 <= num_stacks() && num_stacks() <= kMaxStacks, "num_stacks must be in [1, {}], got {}",
          kMaxStacks, num_stacks());
  RequireFraction("dropout", dropout());
  Require(dropout() == 0 || num_stacks() > 1,
          "dropout acts between stacks, so it needs num_stacks above 1; or add a dropout layer");
  Require(ToLower(input_mode()) == "linear", R"(input_mode must be "linear", got "{}")",
          input_mode());
  num_directions_ = FindType(kDirectionTypes, direction(), "direction").count;
  out_sample_shape_ = SampleShape(OutputShape(1, sequence[sequence.size() - 2]));

  FillerConf filler;
  filler.set_type("uniform");
  filler.set_max(1 / std::sqrt(static_cast<double>(hidden_size())));
  filler.set_min(-filler.max());
  const size_t gates = GateCount(KindOf(*this)) * hidden_size();
  for (size_t stack = 0; stack < num_stacks(); ++stack) {
    const size_t inputs = stack == 0 ? sequence.back() : num_directions_ * hidden_size();
    for (size_t d = 0; d < num_directions_; ++d) {
      const std::string suffix = fmt::format("_l{}{}", stack, d == 0 ? "" : "_reverse");
      AddParam({"weight_ih" + suffix}, {gates, inputs}, filler);
      AddParam({"weight_hh" + suffix}, {gates, hidden_size()}, filler);
      AddParam({"bias_ih" + suffix}, {gates}, filler);
      AddParam({"bias_hh" + suffix}, {gates}, filler);
    }
  }
}

void RNN::Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) {
  if (in_samples.size() <= 1) return Layer::Setup(in_samples, conf);
  Setup(in_samples[0], conf);
  Require(in_samples.size() == 1 + StateCount(), "takes a sequence, and perhaps {}, got {} inputs",
          StateCount() == 2 ? "both h and c" : "h", in_samples.size());
  for (size_t i = 1; i < in_samples.size(); ++i) {
    Require(in_samples[i] == StateSample() ||
                (StateSample()[0] == 1 && in_samples[i] == Shape{hidden_size()}),
            "its state is [num_stacks·directions, hidden_size], here {}, got {}", StateSample(),
            in_samples[i]);
  }
  takes_state_ = true;
}

size_t RNN::StateCount() const { return KindOf(*this) == CellKind::kLstm ? 2 : 1; }

size_t RNN::output_count() const { return conf().rnn_conf().return_state() ? 1 + StateCount() : 1; }

const Shape RNN::GetOutputSampleShape(int k) {
  return k == 0 ? GetOutputSampleShape() : StateSample();
}

const Tensor RNN::Forward(int flag, const Tensor& x) {
  return IsTracing() && IsBuiltIn(*this) ? Forward(flag, std::vector{x})[0]
                                         : ForwardAll(flag, x, {});
}

const Gradients RNN::Backward(int /*flag*/, const Tensor& dy) { return BackwardAll(dy, {}); }

// A layer that returns its state may be given one in some calls only.
const std::vector<Tensor> RNN::Forward(int flag, const std::vector<Tensor>& inputs) {
  if (IsTracing() && IsBuiltIn(*this)) {
    Note note = {"Layer", inputs, {.subject = static_cast<Layer*>(this)}};
    note.operands.insert(note.operands.begin(), bias_ih(0));
    return NotedAll(note, [&] { return Forward(flag, inputs); });
  }
  if (!takes_state_ && output_count() == 1) return Layer::Forward(flag, inputs);
  if (inputs.size() != 1) RequireCount(inputs, 1 + StateCount(), "input");
  const Tensor& x = inputs[0];
  std::vector<Tensor> outputs(StateCount());
  for (size_t i = 1; Tensor & state : outputs) {
    state = Tensor(WithBatch(x.shape(0), StateSample()), x.device(), x.data_type());
    if (inputs.size() == 1) continue;
    const Tensor& given = inputs[i++];
    Require(given.shape() == state.shape() ||
                (state.shape(1) == 1 && given.shape() == Shape{x.shape(0), hidden_size()}),
            "expected a state {}, with the batch's axis first, got {}", state.shape(),
            given.shape());
    state.CopyData(given);
  }
  outputs.insert(outputs.begin(), ForwardAll(flag, x, outputs));
  for (size_t i = 1; i <= StateCount() && flag == kTrain; ++i)
    i < inputs.size() ? SaveShape(inputs[i].shape()) : Save({});
  outputs.resize(output_count());
  return outputs;
}

const MultiGradients RNN::Backward(int flag, const std::vector<Tensor>& grads) {
  if (!takes_state_ && output_count() == 1) return Layer::Backward(flag, grads);
  RequireCount(grads, output_count(), "gradient");
  const Tensor& dy = grads[0];
  std::vector<Tensor> state(StateCount());
  std::vector<Shape> given(StateCount());
  for (size_t i = state.size(); i-- > 0;) {
    given[i] = Restore().shape();
    state[i] = Tensor(WithBatch(dy.shape(0), StateSample()), dy.device(), dy.data_type());
    if (grads.size() == 1) continue;
    RequireGradientShape(grads[i + 1], state[i].shape());
    state[i].CopyData(grads[i + 1]);
  }
  auto [dx, dparams] = BackwardAll(dy, state);
  MultiGradients result = {{dx}, dparams};
  for (size_t i = 0; i < state.size() && !given[i].empty(); ++i)
    result.first.push_back(Reshape(state[i], given[i]));
  return result;
}

Tensor RNN::TimeFirst(const Tensor& x) const {
  if (x.nDim() == 2) return Unsqueeze(x, 0);  // The last step alone.
  return channels_first() ? Transpose(x, {2, 0, 1}) : SwapTime(x.nDim() == 4 ? Squeeze(x, 1) : x);
}

Tensor RNN::BatchFirst(const Tensor& sequence, const Shape& shape) const {
  const Tensor batch = Contiguous(SwapTime(sequence));
  return channels_first() && shape.size() == 3 ? SwapAxes(batch, 1, 2) : Reshape(batch, shape);
}

Tensor RNN::ForwardAll(int flag, const Tensor& x, const std::vector<Tensor>& state) {
  const size_t features = input_size();
  if (channels_first()) {
    Require(x.nDim() == 3 && x.shape(1) == features && x.shape(2) > 0,
            "expected a batch [N, {}, T], got {}", features, x.shape());
  } else {
    Require(x.nDim() > 2 && IsSequence(SampleShape(x.shape())) && x.shape().back() == features,
            "expected a batch [N, T, {0}] or [N, 1, T, {0}], got {1}", features, x.shape());
  }
  Tensor values = Contiguous(TimeFirst(x));
  const size_t steps = values.shape(0);
  for (size_t stack = 0; stack < num_stacks(); ++stack) {
    if (stack > 0 && dropout() > 0 && flag == kTrain && !context().evaluating) {
      // Drawn with the batch first, so that a sample's mask depends only on its place in it.
      const double kept = 1 - dropout();
      const Tensor mask =
          SwapTime(BernoulliLike(SwapTime(values), kept, NextRandomKey(), 1 / kept));
      Save(mask);
      values *= mask;
    }
    values = ForwardStack(flag, stack, values, state);
  }
  if (flag == kTrain) SaveShape(x.shape());
  return BatchFirst(values, OutputShape(x.shape(0), steps));
}

Gradients RNN::BackwardAll(const Tensor& dy, const std::vector<Tensor>& state) {
  const Shape x_shape = Restore().shape();
  const size_t steps = x_shape[x_shape.size() - (channels_first() ? 1 : 2)];
  RequireGradientShape(dy, OutputShape(x_shape[0], steps));
  Tensor gradient = TimeFirst(dy);
  Gradients result = {{}, std::vector<Tensor>(num_stacks() * num_directions_ * kRecurrenceParams)};
  for (size_t stack = num_stacks(); stack-- > 0;) {
    gradient = BackwardStack(stack, gradient, state, &result.second);
    if (stack > 0 && dropout() > 0 && !context().evaluating) gradient *= Restore();
  }
  if (context().input_gradient) result.first = BatchFirst(gradient, x_shape);
  return result;
}

// The last stack gives a single step unless sequences are returned.
Tensor RNN::ForwardStack(int flag, size_t stack, const Tensor& x,
                         const std::vector<Tensor>& state) {
  const bool all_steps = return_sequences() || stack + 1 < num_stacks();
  std::vector<Tensor> outputs;
  for (size_t d = 0; d < num_directions_; ++d) {
    const Recurrence recurrence = RecurrenceOf(*this, stack, d == 1);
    const Recurrence::State own = PartOf(state, (stack * num_directions_) + d);
    const Recurrence::Trace trace = recurrence.Forward(x, own);
    WriteState(own, recurrence.End(trace));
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

Tensor RNN::BackwardStack(size_t stack, const Tensor& dy, const std::vector<Tensor>& state,
                          std::vector<Tensor>* param_gradients) {
  const Tensor x = Restore();
  const bool to_input = stack > 0 || context().input_gradient;
  Tensor dx = to_input ? Tensor::UninitializedLike(RowsOfSteps(x)) : Tensor();
  for (size_t d = num_directions_; d-- > 0;) {
    const Recurrence recurrence = RecurrenceOf(*this, stack, d == 1);
    const Recurrence::Trace trace = {recurrence.kind, d == 1, Restore(), Restore(),
                                     Restore()};  // Braces keep the order.
    Tensor dh = Tensor::UninitializedLike(recurrence.Outputs(trace));
    const bool all_steps = dy.shape(0) == dh.shape(0);
    if (!all_steps) dh.SetValue(0);
    (all_steps ? Tensor(dh) : FinalStep(dh, d == 1))
        .CopyData(SliceOn(dy, d * hidden_size(), (d + 1) * hidden_size(), 2));

    const Recurrence::State own = PartOf(state, (stack * num_directions_) + d);
    const Recurrence::Slopes slopes = recurrence.Backward(trace, dh, own);
    if (!state.empty()) WriteState(own, recurrence.StartGradient(slopes, dh.shape(1)));
    const auto& [from_input, from_state, carried] = slopes;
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
         static_cast<double>(num_directions_ *
                             WithVarying(in_sample_shape(), 1).end()[channels_first() ? -1 : -2]);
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
  if (!return_sequences()) return {batch, width};
  return channels_first() ? Shape{batch, width, steps} : Shape{batch, steps, width};
}

LayerTraits RNN::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.one_input = false;
  traits.traceable = false;
  return traits;
}

}  // namespace singa
