#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/reduce.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// The running results of neighbouring columns. Kept apart from their indices, sums are plain
// arrays, which the compiler vectorises.
template <ReduceOp kOp>
struct Columns {
  static constexpr size_t kWidth = 64;

  explicit Columns(size_t width) {
    std::fill_n(value, width, Partial<kOp>().value);
    if (!Partial<kOp>::kSums) std::fill_n(index, width, Partial<kOp>().index);
  }
  HWY_INLINE Partial<kOp> Get(size_t i) const {
    return {value[i], Partial<kOp>::kSums ? 0 : index[i]};
  }

  // Column i takes row[i], whose place along the reduced axis is at + i·step.
  template <class T>
  HWY_INLINE void Take(const T* row, size_t width, size_t at, size_t step) {
    for (size_t i = 0; i < width; ++i) {
      Partial<kOp> partial = Get(i);
      partial.Take(row[i], at + i * step);
      value[i] = partial.value;
      if (!Partial<kOp>::kSums) index[i] = partial.index;
    }
  }

  double value[kWidth];
  size_t index[kWidth];
};

// Reduces places `along` of `width` columns that start at x into results[0, width).
template <ReduceOp kOp, class T>
void ReduceColumns(const T* x, size_t inner, size_t width, Part along, Partial<kOp>* results) {
  constexpr size_t kFold = 16;  // A lone column is folded into this many.
  Columns<kOp> columns(inner == 1 ? kFold : width);
  if (inner > 1) {
    for (size_t i = along.begin; i < along.end; ++i) columns.Take(x + i * inner, width, i, 0);
    for (size_t i = 0; i < width; ++i) results[i] = columns.Get(i);
    return;
  }
  size_t at = along.begin;
  for (; at + kFold <= along.end; at += kFold) columns.Take(x + at, kFold, at, 1);
  columns.Take(x + at, along.end - at, at, 1);
  results[0] = columns.Get(0);
  for (size_t i = 1; i < kFold; ++i) results[0].Combine(columns.Get(i));
}

// A task is a strip of columns, or a slice of one where the strips are fewer than the threads.
template <ReduceOp kOp, class T>
void ReduceAxis(const Team& team, const AxisSplit& s, const Tensor& x, Tensor& out) {
  constexpr size_t kWidth = Columns<kOp>::kWidth;
  const size_t across = DivideUp(s.inner, kWidth);
  const size_t strips = s.outer * across;
  const size_t slices = strips < team.threads() ? team.Parts(s.length, out.Size()) : 1;
  const Scratch<Partial<kOp>> partials(x, out.Size(), slices);
  team.For(slices * strips, x.Size() / (slices * strips), [&](Part part) {
    for (size_t task = part.begin; task < part.end; ++task) {
      const size_t slice = task / strips;
      const size_t outer = task % strips / across;
      const size_t column = task % across * kWidth;
      ReduceColumns(In<T>(x) + outer * s.length * s.inner + column, s.inner,
                    std::min(kWidth, s.inner - column), Part::Of(s.length, slices, slice),
                    partials[slice] + outer * s.inner + column);
    }
  });
  void* results = out.mutable_address();
  for (size_t i = 0; i < out.Size(); ++i) {
    for (size_t slice = 1; slice < slices; ++slice) partials[0][i].Combine(partials[slice][i]);
    partials[0][i].template Store<T>(results, i);
  }
}

}  // namespace

void VectorBackend::Reduce(ReduceOp op, const AxisSplit& split, const Tensor& x, Tensor& out) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    VisitEnum<ReduceOp::kArgMax>(op,
                                 [&]<ReduceOp kOp>() { ReduceAxis<kOp, T>(team_, split, x, out); });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
