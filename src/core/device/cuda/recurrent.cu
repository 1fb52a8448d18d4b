#include "core/device/cuda/kernel.h"

namespace singa::cuda {
namespace {

// A thread takes unit i of [N, H]. In [N, G·H] its gates lie `width` apart, from this place on.
template <CellKind kKind>
__device__ size_t FirstGate(size_t i, const Divisor<size_t>& width) {
  return i + i / width * width.value() * (GateCount(kKind) - 1);
}

template <CellKind kKind, class T>
SINGA_KERNEL StepCellKernel(size_t count, Divisor<size_t> width, const T* from_state,
                            const T* previous, T* gates, T* memory, T* h) {
  constexpr int kGates = GateCount(kKind);
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const size_t first = FirstGate<kKind>(i, width);
    Cell<kKind, T> cell = {};
    T recurrent[kGates];
    for (int k = 0; k < kGates; ++k) {
      cell.gate[k] = gates[first + k * width.value()];
      recurrent[k] = from_state[first + k * width.value()];
    }
    if constexpr (HasMemory(kKind)) cell.previous = previous[i];
    h[i] = cell.Step(recurrent);
    if constexpr (HasMemory(kKind)) memory[i] = cell.memory;
    for (int k = 0; k < kGates; ++k) gates[first + k * width.value()] = cell.gate[k];
  }
}

template <CellKind kKind, class T>
SINGA_KERNEL StepCellGradientKernel(size_t count, Divisor<size_t> width, const T* gates,
                                    const T* previous, const T* memory, const T* dh, T* from_input,
                                    T* from_state, T* carried) {
  constexpr int kGates = GateCount(kKind);
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const size_t first = FirstGate<kKind>(i, width);
    Cell<kKind, T> cell = {};
    T carry = 0;
    for (int k = 0; k < kGates; ++k) cell.gate[k] = gates[first + k * width.value()];
    if constexpr (HasMemory(kKind)) {
      cell.previous = previous[i];
      cell.memory = memory[i];
      carry = carried[i];
    }
    T slope[kGates];
    cell.Gradient(dh[i], &carry, slope);
    if constexpr (HasMemory(kKind)) carried[i] = carry;
    for (int k = 0; k < kGates; ++k) {
      from_input[first + k * width.value()] = slope[k];
      if constexpr (kKind == CellKind::kGru) {
        from_state[first + k * width.value()] = cell.StateGradient(slope, k);
      }
    }
  }
}

}  // namespace

void CudaBackend::StepCell(const Tensor& from_state, CellStep& step, Tensor& h) {
  VisitFloating(h.data_type(), [&]<class T>(T) {
    VisitEnum<kLastCellKind>(step.kind, [&]<CellKind kKind>() {
      Launch(*this, StepCellKernel<kKind, T>, ForItems(h.Size()), h.Size(), Divisor(h.shape(1)),
             In<T>(from_state), In<T>(step.previous), Out<T>(step.gates), Out<T>(step.memory),
             Out<T>(h));
    });
  });
}

void CudaBackend::StepCellGradient(const CellStep& step, const Tensor& dh,
                                   CellGradients& gradients) {
  VisitFloating(dh.data_type(), [&]<class T>(T) {
    VisitEnum<kLastCellKind>(step.kind, [&]<CellKind kKind>() {
      Launch(*this, StepCellGradientKernel<kKind, T>, ForItems(dh.Size()), dh.Size(),
             Divisor(dh.shape(1)), In<T>(step.gates), In<T>(step.previous), In<T>(step.memory),
             In<T>(dh), Out<T>(gradients.from_input), Out<T>(gradients.from_state),
             Out<T>(gradients.carried));
    });
  });
}

}  // namespace singa::cuda
