// One row times a matrix, as in generating a token. It is bound by memory, so each thread reads its
// part of the matrix once, where it lies, as several long streams.
#if defined(SINGA_GEMV_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_GEMV_INL_H
#undef SINGA_GEMV_INL_H
#else
#define SINGA_GEMV_INL_H
#endif

#include "core/device/cpu/kernels/gemm-inl.h"
#include "core/device/cpu/kernels/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

inline constexpr size_t kStreams = 4;

/// sums[j] = row·b(:, j) for kCount columns that lie `apart`. Each column of b is unbroken.
template <size_t kCount, class T, class Stored>
HWY_INLINE void DotColumns(const T* row, Matrix<Stored> b, size_t depth, size_t apart, T* sums) {
  Vec<T> lanes[kCount];
  for (Vec<T>& each : lanes) each = Vec<T>(0);
  ForVectors<T>(depth, [&](size_t k, size_t n) {
    const Vec<T> x = Load(row + k, n);
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i) {
      const Stored* column = b.values + i * apart * b.column_stride + k;
      Prefetch(column, 1024 / sizeof(Stored));
      lanes[i] = MulAdd(x, LoadAs<T>(column, n), lanes[i]);
    }
  });
  for (size_t i = 0; i < kCount; ++i)
    sums[i * apart] = hn::GetLane(hn::SumOfLanes(typename Vec<T>::Tag(), lanes[i].raw));
}

template <class T, class Stored>
HWY_NOINLINE void DotAllColumns(const T* row, Matrix<Stored> b, size_t depth, size_t columns,
                                T* sums) {
  const size_t run = columns / kStreams;
  for (size_t j = 0; j < run; ++j) DotColumns<kStreams>(row, b.From(0, j), depth, run, sums + j);
  for (size_t j = run * kStreams; j < columns; ++j)
    DotColumns<1>(row, b.From(0, j), depth, 0, sums + j);
}

/// sums += Σ row[k]·b(k, :) over kCount unbroken rows of b.
template <size_t kCount, class T>
HWY_INLINE void AddRows(const T* row, Matrix<T> b, size_t columns, T* sums) {
  ForVectors<T>(columns, [=](size_t j, size_t n) {
    Vec<T> sum = Load(sums + j, n);
#pragma GCC unroll 8
    for (size_t k = 0; k < kCount; ++k) {
      Prefetch(b.values + j, (kCount + k) * b.row_stride);
      sum = MulAdd(Vec<T>(row[k]), Load(b.values + k * b.row_stride + j, n), sum);
    }
    Store(sum, sums + j, n);
  });
}

/// A product whose A is one unbroken row, and whose beta is 0.
template <class T>
HWY_NOINLINE void MultiplyRow(const Product<T>& p) {
  if (p.b.row_stride == 1) {
    DotAllColumns(p.a.values, p.b, p.depth, p.columns, p.c);
  } else {
    std::fill_n(p.c, p.columns, 0);
    size_t k = 0;
    for (; k + kStreams <= p.depth; k += kStreams)
      AddRows<kStreams>(p.a.values + k, p.b.From(k, 0), p.columns, p.c);
    for (; k < p.depth; ++k) AddRows<1>(p.a.values + k, p.b.From(k, 0), p.columns, p.c);
  }
  for (size_t j = 0; j < p.columns; ++j)
    p.c[j] = p.alpha * p.c[j] + (p.bias != nullptr ? p.bias[j] : 0);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
