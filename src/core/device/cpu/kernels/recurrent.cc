#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/recurrent.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// A gate costs about as much as this many values of a plain pass.
constexpr size_t kGateCost = 4;

// The units of one vector. Their places are `unit` in [N, H] and gate + k·width in [N, G·H].
struct Units {
  size_t unit, gate, count;
};

template <CellKind kKind, class T, class Visitor>
void ForUnits(const Team& team, const Tensor& h, const Visitor& visit) {
  const size_t width = h.shape(1);
  team.For(h.shape(0), kGateCost * GateCount(kKind) * width, [&](Part part) {
    for (size_t row = part.begin; row < part.end; ++row) {
      for (size_t i = 0; i < width; i += kLanes<T>) {
        visit(Units{row * width + i, row * GateCount(kKind) * width + i, width - i});
      }
    }
  });
}

template <CellKind kKind, class T>
void StepCells(const Team& team, const T* from_state, CellStep& step, Tensor& h) {
  constexpr int kGates = GateCount(kKind);
  const size_t width = h.shape(1);
  const T* previous = In<T>(step.previous);
  T* gates = Out<T>(step.gates);
  T* memory = Out<T>(step.memory);
  T* out = Out<T>(h);
  ForUnits<kKind, T>(team, h, [=](Units at) {
    Cell<kKind, Vec<T>> cell;
    Vec<T> recurrent[kGates];
    for (int k = 0; k < kGates; ++k) {
      cell.gate[k] = Load(gates + at.gate + k * width, at.count);
      recurrent[k] = Load(from_state + at.gate + k * width, at.count);
    }
    if constexpr (HasMemory(kKind)) cell.previous = Load(previous + at.unit, at.count);
    Store(cell.Step(recurrent), out + at.unit, at.count);
    if constexpr (HasMemory(kKind)) Store(cell.memory, memory + at.unit, at.count);
    for (int k = 0; k < kGates; ++k) Store(cell.gate[k], gates + at.gate + k * width, at.count);
  });
}

template <CellKind kKind, class T>
void UndoCells(const Team& team, const CellStep& step, const Tensor& dh, CellGradients& gradients) {
  constexpr int kGates = GateCount(kKind);
  const size_t width = dh.shape(1);
  const T* gates = In<T>(step.gates);
  const T* previous = In<T>(step.previous);
  const T* memory = In<T>(step.memory);
  const T* given = In<T>(dh);
  T* from_input = Out<T>(gradients.from_input);
  T* from_state = Out<T>(gradients.from_state);
  T* carried = Out<T>(gradients.carried);
  ForUnits<kKind, T>(team, dh, [=](Units at) {
    Cell<kKind, Vec<T>> cell;
    Vec<T> carry(0);
    for (int k = 0; k < kGates; ++k) cell.gate[k] = Load(gates + at.gate + k * width, at.count);
    if constexpr (HasMemory(kKind)) {
      cell.previous = Load(previous + at.unit, at.count);
      cell.memory = Load(memory + at.unit, at.count);
      carry = Load(carried + at.unit, at.count);
    }
    Vec<T> slope[kGates];
    cell.Gradient(Load(given + at.unit, at.count), &carry, slope);
    if constexpr (HasMemory(kKind)) Store(carry, carried + at.unit, at.count);
    for (int k = 0; k < kGates; ++k) {
      Store(slope[k], from_input + at.gate + k * width, at.count);
      if constexpr (kKind == CellKind::kGru) {
        Store(cell.StateGradient(slope, k), from_state + at.gate + k * width, at.count);
      }
    }
  });
}

}  // namespace

void VectorBackend::StepCell(const Tensor& from_state, CellStep& step, Tensor& h) {
  VisitFloating(h.data_type(), [&]<class T>(T) {
    VisitEnum<kLastCellKind>(
        step.kind, [&]<CellKind kKind>() { StepCells<kKind>(team_, In<T>(from_state), step, h); });
  });
}

void VectorBackend::StepCellGradient(const CellStep& step, const Tensor& dh,
                                     CellGradients& gradients) {
  VisitFloating(dh.data_type(), [&]<class T>(T) {
    VisitEnum<kLastCellKind>(
        step.kind, [&]<CellKind kKind>() { UndoCells<kKind, T>(team_, step, dh, gradients); });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
