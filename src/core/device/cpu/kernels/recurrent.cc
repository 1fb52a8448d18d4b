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

// A CellStep's arrays, and the new state's.
template <CellKind kKind, class T>
struct CellArrays {
  static constexpr int kGates = GateCount(kKind);

  // `from_state` has a vector for each gate.
  HWY_INLINE void Step(Units at, const Vec<T>* from_state) const {
    Cell<kKind, Vec<T>> cell;
    for (int k = 0; k < kGates; ++k) cell.gate[k] = Load(gates + at.gate + k * width, at.count);
    if constexpr (HasMemory(kKind)) cell.previous = Load(previous + at.unit, at.count);
    Store(cell.Step(from_state), h + at.unit, at.count);
    if constexpr (HasMemory(kKind)) Store(cell.memory, memory + at.unit, at.count);
    for (int k = 0; k < kGates; ++k) Store(cell.gate[k], gates + at.gate + k * width, at.count);
  }

  size_t width;
  const T* previous;
  T *gates, *memory, *h;
};

template <CellKind kKind, class T>
void StepCells(const Team& team, const T* from_state, CellStep& step, Tensor& h) {
  const CellArrays<kKind, T> cells = {h.shape(1), In<T>(step.previous), Out<T>(step.gates),
                                      Out<T>(step.memory), Out<T>(h)};
  ForUnits<kKind, T>(team, h, [=](Units at) {
    Vec<T> recurrent[cells.kGates];
    for (int k = 0; k < cells.kGates; ++k)
      recurrent[k] = Load(from_state + at.gate + k * cells.width, at.count);
    cells.Step(at, recurrent);
  });
}

// Each lane's row of the weight times h. The sums are transposed so that they can be added as
// vectors.
template <class T>
HWY_INLINE Vec<T> DotRows(const T* rows, size_t count, const T* h, size_t width) {
  constexpr size_t kCount = kLanes<T>;
  Vec<T> sums[kCount];
  for (Vec<T>& each : sums) each = Vec<T>(0);
  const auto add = [&](auto row_of) {
    ForVectors<T>(width, [&](size_t k, size_t n) {
      const Vec<T> x = Load(h + k, n);
#pragma GCC unroll 16
      for (size_t i = 0; i < kCount; ++i)
        sums[i] = MulAdd(x, Load(rows + row_of(i) * width + k, n), sums[i]);
    });
  };
  count >= kCount ? add(std::identity()) : add([=](size_t i) { return std::min(i, count - 1); });
#if HWY_TARGET != HWY_SCALAR
  const typename Vec<T>::Tag tag;
#pragma GCC unroll 4
  for (size_t left = kCount / 2; left > 0; left /= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < left; ++i) {
      const auto low = sums[2 * i].raw;
      const auto high = sums[2 * i + 1].raw;
      sums[i] = hn::Add(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
    }
  }
#endif
  return sums[0];
}

// For one sample, whose pace the weight sets. Each thread keeps to some units, and goes through
// their rows forwards and backwards in turn, so that those which it read last are still in its
// cache.
template <CellKind kKind, class T>
void RunOneSample(const Team& team, const T* weight, const T* bias, CellRun& run) {
  constexpr int kGates = GateCount(kKind);
  const size_t width = run.states.shape(2);
  T* const gates = Out<T>(run.gates);
  T* const states = Out<T>(run.states);
  T* const memory = HasMemory(kKind) ? Out<T>(run.memory) : states;
  for (size_t step = 0; step < run.gates.shape(0); ++step) {
    const CellRun::Places at = run.At(step);
    const T* h = states + at.before * width;
    const CellArrays<kKind, T> cells = {
        width, kKind == CellKind::kGru ? h : memory + at.before * width,
        gates + at.time * kGates * width, memory + at.after * width, states + at.after * width};
    team.For(DivideUp(width, kLanes<T>), kLanes<T> * kGates * width / 4, [=](Part part) {
      for (size_t i = part.begin; i < part.end; ++i) {
        const size_t unit = (step % 2 == 0 ? i : part.begin + part.end - 1 - i) * kLanes<T>;
        const size_t count = width - unit;
        Vec<T> recurrent[kGates];
        for (size_t k = 0, row = unit; k < kGates; ++k, row += width)
          recurrent[k] = DotRows(weight + row * width, count, h, width) + Load(bias + row, count);
        cells.Step({unit, unit, count}, recurrent);
      }
    });
  }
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

void VectorBackend::RunCells(const Tensor& weight, const Tensor& bias, CellRun& run) {
  if (run.gates.shape(1) > 1) return Backend::RunCells(weight, bias, run);
  VisitFloating(weight.data_type(), [&]<class T>(T) {
    VisitEnum<kLastCellKind>(run.kind, [&]<CellKind kKind>() {
      RunOneSample<kKind>(team_, In<T>(weight), In<T>(bias), run);
    });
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
