// One direction of one stack of an RNN.
#pragma once

#include "core/tensor/recurrent_ops.h"

namespace singa {

/// Cells that run through T steps of N samples. What depends only on the input is one product for
/// all steps. That leaves RunCells a small product for each.
struct Recurrence {
  /// What Forward computes and Backward reads.
  using Trace = CellRun;
  /// The gradients of x·W_ihᵀ + b_ih and of h·W_hhᵀ + b_hh, [T·N, G·H]. They may be one tensor.
  struct Slopes {
    Tensor from_input, from_state;
    Tensor carried;  ///< As in CellGradients, for the first step.
  };
  /// h and an LSTM's c, or their gradients, each [N, H]. An empty one stands for zeros.
  struct State {
    Tensor h = {}, c = {};
  };

  /// x is [T, N, inputs].
  Trace Forward(const Tensor& x, const State& start) const;
  /// `dh` [T, N, H] is the outputs' gradient. It is row-major, and is overwritten. `end` is
  /// the gradient of the state after the last step.
  Slopes Backward(const Trace& trace, const Tensor& dh, const State& end) const;
  /// The gradient of the state before the first step, for so many samples.
  State StartGradient(const Slopes& slopes, size_t batch) const;

  /// Views of the state after each step, and before it, [T, N, H].
  Tensor Outputs(const Trace& trace) const;
  Tensor Earlier(const Trace& trace) const;
  /// Views of the state after the last step.
  State End(const Trace& trace) const;

  CellKind kind;
  bool reverse;
  const Tensor& weight_ih;
  const Tensor& weight_hh;
  const Tensor& bias_ih;
  const Tensor& bias_hh;
};

/// [T·N, K] from [T, N, K]; a view if it can.
Tensor RowsOfSteps(const Tensor& sequence);

}  // namespace singa
