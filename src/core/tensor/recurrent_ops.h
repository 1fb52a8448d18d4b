// What a recurrent layer does at one step between its matrix products, in one pass each way.
#pragma once

#include "core/device/op_types.h"
#include "singa-like/core/tensor.h"

namespace singa {

/// PyTorch's cells. An LSTM's gates are i, f, g, o, and a GRU's r, z, n.
enum class CellKind { kRelu, kTanh, kLstm, kGru };

SINGA_HOST_DEVICE constexpr int GateCount(CellKind kind) {
  if (kind == CellKind::kLstm) return 4;
  return kind == CellKind::kGru ? 3 : 1;
}
SINGA_HOST_DEVICE constexpr bool HasMemory(CellKind kind) { return GateCount(kind) > 1; }

/// One step of N samples with H units and G gates. All tensors here are row-major without gaps.
struct CellStep {
  CellKind kind = CellKind::kRelu;
  /// [N, G·H]. StepCell turns x·W_ihᵀ + b_ih into the gates' values.
  Tensor gates;
  // These two are [N, H], and empty for a cell without memory.
  Tensor previous;  ///< From the step before: an LSTM's c, a GRU's h.
  Tensor memory;    ///< StepCell writes an LSTM's c, or the n part of a GRU's `from_state`.
};

/// Writes the new state `h` [N, H]. `from_state` is h·W_hhᵀ + b_hh of the step before, [N, G·H].
void StepCell(const Tensor& from_state, CellStep* step, Tensor* h);

/// T steps of such cells. All tensors here are row-major without gaps.
struct CellRun {
  /// The i-th step that it takes: its time, and the places in `states` before and after it.
  struct Places {
    size_t time, before, after;
  };
  Places At(size_t i) const {
    const size_t time = reverse ? gates.shape(0) - 1 - i : i;
    return {time, reverse ? time + 1 : time, reverse ? time : time + 1};
  }
  /// Views of one step.
  CellStep Step(const Places& at) const;

  CellKind kind;
  bool reverse;
  Tensor gates;  ///< [T, N, G·H]
  // These are [T + 1, N, H], in the order of time, with the state before the first step.
  Tensor states;
  Tensor memory;  ///< Empty for a cell without.
};

/// Takes all steps, from the first state, with the weight W_hh [G·H, H] and the bias b_hh.
void RunCells(const Tensor& weight, const Tensor& bias, CellRun* run);

/// [N, K] of [T, N, K]. An empty sequence gives an empty tensor.
Tensor AtStep(const Tensor& sequence, size_t t);

struct CellGradients {
  /// [N, G·H]: receives the gradient of x·W_ihᵀ + b_ih.
  Tensor from_input;
  /// The same for StepCell's `from_state`. The two differ only in a GRU; otherwise it is empty.
  Tensor from_state;
  /// Like `previous`: holds its gradient at the step after, and receives that at this one.
  Tensor carried;
};

/// `dh` is the gradient of h by every way but `carried`.
void StepCellGradient(const CellStep& step, const Tensor& dh, CellGradients* gradients);

}  // namespace singa
