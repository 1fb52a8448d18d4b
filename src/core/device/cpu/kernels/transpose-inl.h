// Transposition in registers.
#if defined(SINGA_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_TRANSPOSE_INL_H
#undef SINGA_TRANSPOSE_INL_H
#else
#define SINGA_TRANSPOSE_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
/// Four values from each of the rows 0, 4, 8 and so on, as far as they fill a vector.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> LoadFours(Tag tag, const T* from, size_t row_stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, LoadFours(half, from + hn::MaxLanes(half) * row_stride, row_stride),
                       LoadFours(half, from, row_stride));
  }
}
#endif

/// to[j·to_stride + i] = from[i·row_stride + j·column_stride] for i < rows and j < columns.
template <class T>
void TransposeInto(const T* from, size_t row_stride, size_t column_stride, size_t rows,
                   size_t columns, T* to, size_t to_stride) {
  if (rows == 2 && to_stride == 2 && column_stride == 1) {  // As in a shuffle of channels.
#pragma omp simd
    for (size_t j = 0; j < columns; ++j) to[2 * j] = from[j], to[2 * j + 1] = from[row_stride + j];
    return;
  }
  size_t i = 0;
  const auto one_by_one = [&](size_t row_end, size_t first_column) {
    for (size_t j = first_column; j < columns; ++j) {
      for (size_t k = i; k < row_end; ++k)
        to[j * to_stride + k] = from[k * row_stride + j * column_stride];
    }
  };
#if HWY_TARGET != HWY_SCALAR
  // Squares of 4×4, side by side in a vector: interleave pairs of rows, then pairs of pairs.
  const auto by_squares = [&]<class Tag>(Tag tag) {
    constexpr size_t kRows = hn::MaxLanes(Tag());
    for (; i + kRows <= rows && column_stride == 1; i += kRows) {
      size_t j = 0;
      for (; j + 4 <= columns; j += 4) {
        const auto row = [&](size_t k) {
          return LoadFours(tag, from + (i + k) * row_stride + j, row_stride);
        };
        const auto low_02 = hn::InterleaveLower(tag, row(0), row(2));
        const auto low_13 = hn::InterleaveLower(tag, row(1), row(3));
        const auto high_02 = hn::InterleaveUpper(tag, row(0), row(2));
        const auto high_13 = hn::InterleaveUpper(tag, row(1), row(3));
        T* out = to + j * to_stride + i;
        hn::StoreU(hn::InterleaveLower(tag, low_02, low_13), tag, out);
        hn::StoreU(hn::InterleaveUpper(tag, low_02, low_13), tag, out + to_stride);
        hn::StoreU(hn::InterleaveLower(tag, high_02, high_13), tag, out + 2 * to_stride);
        hn::StoreU(hn::InterleaveUpper(tag, high_02, high_13), tag, out + 3 * to_stride);
      }
      one_by_one(i + kRows, j);
    }
  };
  if constexpr (sizeof(T) == 4) {
    by_squares(hn::ScalableTag<T>());
    by_squares(hn::Full128<T>());
  }
#endif
  one_by_one(rows, 0);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
