// One direction of one stack of an RNN.
#pragma once

#include "core/tensor/recurrent_ops.h"

namespace singa {

/// Cells that run through T steps of N samples. What depends only on the input is one product for
/// all steps. That leaves a small product and a StepCell for each.
struct Recurrence {
  /// What Forward computes and Backward reads.
  struct Trace {
    Tensor gates;  ///< [T, N, G·H]
    // These are [T + 1, N, H], in the order of time, with zeros for the state before the first
    // step.
    Tensor states;
    Tensor memory;  ///< Empty for a cell without.
  };
  /// The gradients of x·W_ihᵀ + b_ih and of h·W_hhᵀ + b_hh, [T·N, G·H]. They may be one tensor.
  struct Slopes {
    Tensor from_input, from_state;
  };

  /// x is [T, N, inputs].
  Trace Forward(const Tensor& x) const;
  /// `dh` [T, N, H] is the outputs' gradient. It is row-major, and is overwritten.
  Slopes Backward(const Trace& trace, const Tensor& dh) const;

  /// Views of the state after each step, and before it, [T, N, H].
  Tensor Outputs(const Trace& trace) const;
  Tensor Earlier(const Trace& trace) const;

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
