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

// The extreme of x[0], x[step], ... in each of `lanes` lanes, or NaN if there is one.
template <ReduceOp kOp, class T>
HWY_INLINE Vec<T> ExtremeOfLanes(const T* x, size_t count, size_t step, size_t lanes) {
  constexpr MapOp kPair = kOp == ReduceOp::kMin ? MapOp::kMinimum : MapOp::kMaximum;
  const auto better = [](Vec<T> a, Vec<T> b) { return MapValue<kPair>(a, b, a, a); };
  Vec<T> best[4];  // Several, so that none waits for its own last result.
  std::fill_n(best, 4, Load(x, lanes));
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (size_t k = 0; k < 4; ++k) best[k] = better(best[k], Load(x + (i + k) * step, lanes));
  }
  for (; i < count; ++i) best[0] = better(best[0], Load(x + i * step, lanes));
  return better(better(best[0], best[1]), better(best[2], best[3]));
}

// ReduceColumns for the extreme of a row, and for its place, which a second pass finds.
template <ReduceOp kOp, class T>
Partial<kOp> ExtremeOfRow(const T* x, Part along) {
  Partial<kOp> result;
  const size_t vectors = (along.end - along.begin) / kLanes<T>;
  if (vectors > 0) {
    for (const T lane : Lanes(ExtremeOfLanes<kOp>(x + along.begin, vectors, kLanes<T>, kLanes<T>)))
      result.Take(lane, along.begin);
  }
  for (size_t i = along.begin + vectors * kLanes<T>; i < along.end; ++i) result.Take(x[i], i);
  if (kOp != ReduceOp::kArgMax) return result;
  const Vec<T> sought(result.value);
  for (size_t i = along.begin; i < along.end; i += kLanes<T>) {
    const Vec<T> values = Load(x + i, along.end - i);
    const intptr_t lane =
        hn::FindFirstTrue(typename Vec<T>::Tag(), hn::Or(values == sought, IsNan(values)));
    if (lane >= 0) return {result.value, i + lane};
  }
  return result;
}

// Reduces places `along` of `width` columns that start at x into results[0, width).
template <ReduceOp kOp, class T>
void ReduceColumns(const T* x, size_t inner, size_t width, Part along, Partial<kOp>* results) {
  constexpr size_t kFold = 16;  // A lone column is folded into this many.
  if constexpr (!Partial<kOp>::kSums) {
    if (inner == 1) return void(results[0] = ExtremeOfRow<kOp>(x, along));
    if (kOp != ReduceOp::kArgMax) {
      return ForVectors<T>(width, [&](size_t i, size_t n) {
        const auto lanes = Lanes(
            ExtremeOfLanes<kOp>(x + along.begin * inner + i, along.end - along.begin, inner, n));
        for (size_t k = 0; k < n; ++k) results[i + k] = {lanes[k], along.begin};
      });
    }
  }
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
  const Scratch<Partial<kOp>> partials(x, slices > 1 ? out.Size() : 0, slices);
  void* const results = out.mutable_address();
  team.For(slices * strips, x.Size() / (slices * strips), [&, values = In<T>(x)](Part part) {
    Partial<kOp> own[kWidth];
    for (size_t task = part.begin; task < part.end; ++task) {
      const size_t slice = task / strips;
      const size_t outer = task % strips / across;
      const size_t column = task % across * kWidth;
      const size_t first = outer * s.inner + column;
      const size_t width = std::min(kWidth, s.inner - column);
      ReduceColumns(values + outer * s.length * s.inner + column, s.inner, width,
                    Part::Of(s.length, slices, slice), slices > 1 ? partials[slice] + first : own);
      for (size_t i = 0; i < width && slices == 1; ++i)
        own[i].template Store<T>(results, first + i);
    }
  });
  for (size_t i = 0; i < out.Size() && slices > 1; ++i) {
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
