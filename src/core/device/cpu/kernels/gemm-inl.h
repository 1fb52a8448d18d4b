// The matrix product's inner kernel, which convolutions share, and one thread's whole product.
#if defined(SINGA_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_GEMM_INL_H
#undef SINGA_GEMM_INL_H
#else
#define SINGA_GEMM_INL_H
#endif

#include "core/device/cpu/kernels/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// A tile of C stays in registers: kTileRows rows of two vectors, beside two of B and one of A.
inline constexpr size_t kTileRows = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 12 : 6;
template <class T>
inline constexpr size_t kTileColumns = 2 * kLanes<T>;

template <class T>
struct Matrix {
  HWY_INLINE const T& operator()(size_t row, size_t column) const {
    return values[row * row_stride + column * column_stride];
  }
  HWY_INLINE Matrix From(size_t row, size_t column) const {
    return {&(*this)(row, column), row_stride, column_stride};
  }
  HWY_INLINE Matrix Transposed() const { return {values, column_stride, row_stride}; }

  const T* values;
  size_t row_stride, column_stride;
};

/// A row-major and a column-major matrix. A tile reads them with fewer registers than a Matrix.
template <class T>
struct ByRows {
  HWY_INLINE const T& operator()(size_t row, size_t k) const { return values[row * stride + k]; }
  HWY_INLINE ByRows From(size_t row) const { return {values + row * stride, stride}; }

  const T* values;
  size_t stride;
};
template <class T>
struct ByColumns {
  HWY_INLINE const T& operator()(size_t row, size_t k) const { return values[k * stride + row]; }
  HWY_INLINE ByColumns From(size_t row) const { return {values + row, stride}; }

  const T* values;
  size_t stride;
};

template <class T, size_t kRows, size_t kVectors, bool kPaired = false>
struct Tile {
  HWY_INLINE Tile() {
#pragma GCC unroll 24
    for (size_t i = 0; i < kRows * kVectors; ++i) sums[i] = Vec<T>(0);
  }

  /// Adds the product of a(row, k) and a panel of B, whose rows lie `stride` apart.
  template <class A>
  HWY_INLINE HWY_FLATTEN void Accumulate(A a, const T* panel, size_t depth,
                                         size_t stride = kTileColumns<T>) {
#pragma GCC unroll 4
    for (size_t k = 0; k < depth; ++k, panel += stride) {
      Vec<T> b[kVectors];
#pragma GCC unroll 4
      for (size_t j = 0; j < kVectors; ++j) b[j] = Load(panel + j * kLanes<T>);
#pragma GCC unroll 24
      for (size_t i = 0; i < kRows * kVectors; ++i) {
        sums[i] = AddProducts<kPaired>(Vec<T>(a(i / kVectors, k)), b[i % kVectors], sums[i]);
      }
    }
  }

  /// Calls visit(row, column, count, sums) for each vector. The last of a row may be short.
  template <class Visitor>
  HWY_INLINE HWY_FLATTEN void ForEach(size_t columns, Visitor visit) const {
    const auto all = [&](size_t width) {
#pragma GCC unroll 24
      for (size_t i = 0; i < kRows * kVectors; ++i) {
        const size_t j = i % kVectors * kLanes<T>;
        visit(i / kVectors, j, (i + 1) % kVectors == 0 ? width - j : kLanes<T>, sums[i]);
      }
    };
    HWY_LIKELY(columns >= kVectors * kLanes<T>) ? all(kVectors * kLanes<T>) : all(columns);
  }

  Vec<T> sums[kRows * kVectors];
};

/// Covers [0, rows) with calls of visit.operator()<kRows>(first): whole tiles, then shorter ones.
template <size_t kMost = kTileRows, class Visitor>
HWY_INLINE void ForTileRows(size_t rows, const Visitor& visit) {
  size_t row = 0;
  // Two tiles of four or three beat one of six and a short one, which waits on its own sums.
  for (; row + kMost <= rows && (kMost != 6 || (rows - row != 7 && rows - row != 8));
       row += kMost) {
    visit.template operator()<kMost>(row);
  }
  for (; row + 4 <= rows; row += 4) visit.template operator()<4>(row);
  if (rows - row == 3) visit.template operator()<3>(row);
  if (rows - row == 2) visit.template operator()<2>(row);
  if (rows - row == 1) visit.template operator()<1>(row);
}

/// The same for one panel of `columns`, with visit.operator()<kRows, kVectors>(first).
template <class T, class Visitor>
HWY_INLINE void ForTiles(size_t rows, size_t columns, const Visitor& visit) {
  if (columns > kLanes<T>) {
    ForTileRows(rows, [&]<size_t kRows>(size_t row) { visit.template operator()<kRows, 2>(row); });
  } else {
    ForTileRows(rows, [&]<size_t kRows>(size_t row) { visit.template operator()<kRows, 1>(row); });
  }
}

/// The size of the fewest equal blocks, of about `limit` at most, that cover `size`.
inline size_t EvenBlock(size_t size, size_t limit, size_t unit) {
  return RoundUp(DivideUp(size, DivideUp(size, limit)), unit);
}

/// Copies b [depth, columns] into panels of kTileColumns, each [depth][kTileColumns], padded by 0.
template <class T>
void PackPanels(Matrix<T> b, size_t depth, size_t columns, T* panels);

/// Packs `count` matrices matrix(i), each [depth, columns], into panels, one after another.
template <class T, class Matrices>
Tensor PackMatrices(const Team& team, const Tensor& like, size_t count, size_t depth,
                    size_t columns, const Matrices& matrix) {
  const size_t panels = DivideUp(columns, kTileColumns<T>);
  Tensor packed = Tensor::Uninitialized({count * panels, depth, kTileColumns<T>}, like.device(),
                                        like.data_type());
  team.For(count * panels, depth * kTileColumns<T>, [&, to = Out<T>(packed)](Part part) {
    for (size_t i = part.begin; i < part.end;) {
      const size_t end = std::min(part.end, RoundUp(i + 1, panels));
      const size_t j = i % panels * kTileColumns<T>;
      PackPanels(matrix(i / panels).From(0, j), depth,
                 std::min(columns - j, (end - i) * kTileColumns<T>),
                 to + i * depth * kTileColumns<T>);
      i = end;
    }
  });
  return packed;
}

/// C [rows, columns] = alpha·A·B + beta·C + bias. C's rows are unbroken; `bias` may be null.
template <class T>
struct Product {
  /// The values of scratch memory that Run needs.
  static size_t ScratchSize();
  void Run(T* scratch) const;

  size_t rows, columns, depth;
  Matrix<T> a, b;
  T* c;
  size_t c_stride;
  T alpha = 1, beta = 0;
  const T* bias = nullptr;
  /// Whether B is read where it lies. Then its rows are unbroken, and can be read in whole vectors.
  bool b_in_place = false;
  /// Whether the operands may be rounded to bfloat16.
  bool paired = false;
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
