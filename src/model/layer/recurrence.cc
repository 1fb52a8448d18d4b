#include "model/layer/recurrence.h"

#include "core/tensor/dispatch.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

void CopyOrZero(const Tensor& from, Tensor to) {
  from.empty() ? to.SetValue(0) : to.CopyData(from);
}

}  // namespace

Tensor RowsOfSteps(const Tensor& sequence) {
  return Reshape(sequence, {sequence.shape(0) * sequence.shape(1), sequence.shape(2)});
}

Recurrence::Trace Recurrence::Forward(const Tensor& x, const State& start) const {
  const size_t steps = x.shape(0);
  const Shape shape = {steps + 1, x.shape(1), weight_hh.shape(1)};
  Trace trace = {kind, reverse,
                 Reshape(Affine(RowsOfSteps(x), Transpose(weight_ih), bias_ih),
                         {steps, x.shape(1), weight_hh.shape(0)}),
                 NewResult(x, shape), HasMemory(kind) ? NewResult(x, shape) : Tensor()};
  CopyOrZero(start.h, AtStep(trace.states, trace.At(0).before));
  if (kind == CellKind::kLstm) CopyOrZero(start.c, AtStep(trace.memory, trace.At(0).before));
  RunCells(weight_hh, bias_hh, &trace);
  return trace;
}

Recurrence::Slopes Recurrence::Backward(const Trace& trace, const Tensor& dh,
                                        const State& end) const {
  const size_t steps = dh.shape(0);
  const Tensor from_input = Tensor::UninitializedLike(trace.gates);
  const Tensor own_from_state =
      kind == CellKind::kGru ? Tensor::UninitializedLike(trace.gates) : Tensor();
  const Tensor& from_state = own_from_state.empty() ? from_input : own_from_state;
  const Tensor carried =
      HasMemory(kind) ? Tensor(SampleShape(dh.shape()), dh.device(), dh.data_type()) : Tensor();
  if (!end.c.empty()) CopyOrZero(end.c, carried);
  if (Tensor last = AtStep(dh, trace.At(steps - 1).time); !end.h.empty()) last += end.h;
  for (size_t i = dh.Size() > 0 ? steps : 0; i-- > 0;) {
    const Trace::Places at = trace.At(i);
    CellGradients gradients = {AtStep(from_input, at.time), AtStep(own_from_state, at.time),
                               carried};
    StepCellGradient(trace.Step(at), AtStep(dh, at.time), &gradients);
    if (i == 0) break;
    Tensor earlier = AtStep(dh, trace.At(i - 1).time);
    Mult(1, AtStep(from_state, at.time), weight_hh, 1, &earlier);
  }
  return {RowsOfSteps(from_input), RowsOfSteps(from_state), carried};
}

Recurrence::State Recurrence::StartGradient(const Slopes& slopes, size_t batch) const {
  const size_t first = reverse ? slopes.from_state.shape(0) - batch : 0;
  const Tensor h = Mult(SliceRows(slopes.from_state, first, first + batch), weight_hh);
  return kind == CellKind::kGru ? State{h + slopes.carried} : State{h, slopes.carried};
}

Recurrence::State Recurrence::End(const Trace& trace) const {
  const size_t last = reverse ? 0 : trace.gates.shape(0);
  return {AtStep(trace.states, last),
          kind == CellKind::kLstm ? AtStep(trace.memory, last) : Tensor()};
}

Tensor Recurrence::Outputs(const Trace& trace) const {
  const size_t first = reverse ? 0 : 1;
  return SliceRows(trace.states, first, first + trace.gates.shape(0));
}

Tensor Recurrence::Earlier(const Trace& trace) const {
  const size_t first = reverse ? 1 : 0;
  return SliceRows(trace.states, first, first + trace.gates.shape(0));
}

}  // namespace singa
