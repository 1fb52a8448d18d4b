// One row times a matrix, as in generating a token. It is bound by memory, so each thread reads its
// part of the matrix once, where it lies, as several long streams.
#if defined(SINGA_GEMV_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_GEMV_INL_H
#undef SINGA_GEMV_INL_H
#else
#define SINGA_GEMV_INL_H
#endif

#include "core/device/cpu/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

inline constexpr size_t kStreams = 4;

/// sums[j] = row·b(:, j) for kCount columns that lie `apart`. Each column of b is unbroken.
template <size_t kCount, class T>
HWY_INLINE void DotColumns(const T* row, Matrix<T> b, size_t depth, size_t apart, T* sums) {
  Vec<T> lanes[kCount];
  for (Vec<T>& each : lanes) each = Vec<T>(0);
  ForVectors<T>(depth, [&](size_t k, size_t n) {
    const Vec<T> x = Load(row + k, n);
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i) {
      const T* column = b.values + i * apart * b.column_stride + k;
      Prefetch(column, 1024 / sizeof(T));
      lanes[i] = MulAdd(x, Load(column, n), lanes[i]);
    }
  });
  for (size_t i = 0; i < kCount; ++i)
    sums[i * apart] = hn::GetLane(hn::SumOfLanes(typename Vec<T>::Tag(), lanes[i].raw));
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
    const size_t run = p.columns / kStreams;
    for (size_t j = 0; j < run; ++j)
      DotColumns<kStreams>(p.a.values, p.b.From(0, j), p.depth, run, p.c + j);
    for (size_t j = run * kStreams; j < p.columns; ++j)
      DotColumns<1>(p.a.values, p.b.From(0, j), p.depth, 0, p.c + j);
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
