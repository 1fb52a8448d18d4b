// The matrix product, blocked as Goto and van de Geijn describe: blocks of A and of packed B stay
// in the second-level cache, and a tile of C in registers.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/gemm.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/gemm-inl.h"
#include "core/device/cpu/kernels/gemv-inl.h"
#include "core/device/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// With 32 registers, six rows of four vectors take fewer loads for each multiplication than
// kTileRows of two. Only a product that is too narrow for them keeps the tall tile.
constexpr size_t kWideRows = 6;
constexpr size_t kWideVectors = 2 * kTileRows / kWideRows;
template <class T>
constexpr size_t kWideColumns = kWideVectors * kLanes<T>;

// NEON's are for the caches of small cores: a panel and a tile's rows take 22 KiB of the first
// level's 32, and the blocks of both operands 288 KiB of a second level that cores may share.
constexpr bool kNeon = SINGA_NEON;
constexpr size_t kBlockDepth = kWideVectors > 2 && !kNeon ? 384 : 256;
constexpr size_t kBlockRows = kNeon ? 96 : kWideVectors > 2 ? 48 : 144;
constexpr size_t kBlockColumns = kNeon ? 192 : kWideVectors > 2 ? 384 : 256;

// Rows [row, row + kRows) of one block's product with one panel.
template <bool kPaired, size_t kRows, size_t kVectors, class T, class A>
HWY_NOINLINE void MultiplyTile(const Product<T>& p, size_t row, A a) {
  for (size_t i = 0; i < kRows * kVectors; ++i)
    Prefetch(p.c, (row + i / kVectors) * p.c_stride + i % kVectors * kLanes<T>);
  Tile<T, kRows, kVectors, kPaired> tile;
  tile.Accumulate(a, p.b.values, p.depth, p.b.row_stride);
  const Vec<T> alpha(p.alpha);
  const auto finish = [&](auto addend) {
    tile.ForEach(p.columns, [=, c = p.c + row * p.c_stride, stride = p.c_stride](
                                size_t i, size_t j, size_t n, Vec<T> sums) {
      T* out = c + i * stride + j;
      Store(MulAdd(alpha, sums, addend(out, j, n)), out, n);
    });
  };
  if (p.beta != 0) {
    finish([beta = p.beta](const T* out, size_t, size_t n) { return Vec<T>(beta) * Load(out, n); });
  } else {
    finish([bias = p.bias](const T*, size_t j, size_t n) {
      return bias != nullptr ? Load(bias + j, n) : Vec<T>(0);
    });
  }
}

// Walking down a column of a column-major A would touch a new cache line for each value. This gives
// each tile's rows a [depth][rows] array. Whole vectors are stored; what hangs over is overwritten
// by the next k, or falls into the gap after the tile.
template <class T>
void PackTiles(Matrix<T> a, size_t rows, size_t depth, T* packed) {
  constexpr size_t kAtOnce = 8;  // Columns of A that are read side by side.
  for (size_t first = 0; first < depth; first += kAtOnce) {
    for (size_t k = first + 2 * kAtOnce; k < first + 3 * kAtOnce; ++k) {
      for (size_t i = 0; i < rows; i += 64 / sizeof(T)) Prefetch(a.values, k * a.column_stride + i);
    }
    ForTileRows<kWideRows>(rows, [&]<size_t kRows>(size_t row) {
      constexpr size_t kWidth = RoundUp(kRows, kLanes<T>);
      T* to = packed + row * (depth + kLanes<T>)+first * kRows;
      for (size_t k = first; k < std::min(depth, first + kAtOnce); ++k, to += kRows) {
        for (size_t i = 0; i < kWidth; i += kLanes<T>)
          Store(Load(&a(row + i, k), rows - row - i), to + i);
      }
    });
  }
}

// One panel, which has at most kVectors. tile_of(row, rows) gives a tile's part of A.
template <bool kPaired, size_t kMostRows, size_t kVectors, class T, class TileOf>
void MultiplyStrip(const Product<T>& strip, const TileOf& tile_of) {
  if constexpr (kVectors > 1) {
    if (strip.columns <= (kVectors - 1) * kLanes<T>)
      return MultiplyStrip<kPaired, kMostRows, kVectors - 1>(strip, tile_of);
  }
  ForTileRows<kMostRows>(strip.rows, [&]<size_t kRows>(size_t row) {
    MultiplyTile<kPaired, kRows, kVectors>(strip, row, tile_of(row, kRows));
  });
}

// `block.b` is the first panel, and `panel_stride` leads from one to the next.
template <bool kPaired, class T>
void MultiplyBlock(const Product<T>& block, size_t panel_stride, T* packed_a) {
  const auto multiply = [&](const auto& tile_of) {
    if (block.columns <= kTileColumns<T>)
      return MultiplyStrip<kPaired, kTileRows, 2>(block, tile_of);
    for (size_t j = 0; j < block.columns; j += kWideColumns<T>) {
      Product<T> strip = block;
      strip.columns -= j;
      strip.b.values += j / kWideColumns<T> * panel_stride;
      strip.c += j;
      if (strip.bias != nullptr) strip.bias += j;
      MultiplyStrip<kPaired, kWideRows, kWideVectors>(strip, tile_of);
    }
  };
  const Matrix<T> a = block.a;
  const bool reused = block.columns > 2 * kTileColumns<T>;
  const size_t packed_stride = block.depth + kLanes<T>;
  if (a.column_stride != 1) {
    if (reused) PackTiles(a, block.rows, block.depth, packed_a);
    return multiply([&](size_t row, size_t rows) {
      return reused ? ByColumns<T>{packed_a + row * packed_stride, rows}
                    : ByColumns<T>{&a(row, 0), a.column_stride};
    });
  }
  ByRows<T> rows = {a.values, a.row_stride};
  // Rows that lie a multiple of 4 KiB apart would compete for a few sets of the caches.
  if (rows.stride * sizeof(T) % 4096 == 0 && reused) {
    rows = {packed_a, packed_stride};
    for (size_t i = 0; i < block.rows; ++i)
      std::copy_n(&a(i, 0), block.depth, packed_a + i * packed_stride);
  }
  multiply([&](size_t row, size_t /*rows*/) { return rows.From(row); });
}

// Rows [row, row_end) and columns [column, column_end) of a product.
template <class T>
Product<T> Portion(Product<T> p, size_t row, size_t row_end, size_t column, size_t column_end) {
  p.rows = std::min(p.rows, row_end) - row;
  p.columns = std::min(p.columns, column_end) - column;
  p.a = p.a.From(row, 0);
  p.b = p.b.From(0, column);
  p.c += row * p.c_stride + column;
  if (p.bias != nullptr) p.bias += column;
  return p;
}

template <size_t kWidth, class T>
void PackPanelsOf(Matrix<T> b, size_t depth, size_t columns, T* panels) {
  const size_t whole = columns / kWidth * kWidth;
  if (whole < columns) std::fill_n(panels + whole * depth, kWidth * depth, 0);
  if (b.column_stride == 1) {
    constexpr size_t kAtOnce = 8;  // Rows of B that are read side by side.
    for (size_t first = 0; first < depth; first += kAtOnce) {
      ForVectors<T>(columns, [=](size_t j, size_t n) {
        T* to = panels + j / kWidth * kWidth * depth + j % kWidth;
        for (size_t k = first; k < std::min(depth, first + kAtOnce); ++k) {
          Prefetch(&b(k, j), kAtOnce * b.row_stride);
          Store(Load(&b(k, j), n), to + k * kWidth);
        }
      });
    }
    return;
  }
  for (size_t j = 0; j < columns; j += kWidth) {
    TransposeInto(&b(0, j), b.column_stride, b.row_stride, std::min(kWidth, columns - j), depth,
                  panels + j * depth, kWidth);
  }
}

// m [rows, depth] in pairs along the depth. It stays row-major or column-major.
template <class T>
Matrix<T> Paired(Matrix<T> m, size_t rows, size_t depth, T* to) {
  if (m.column_stride == 1) {
    constexpr size_t kStride = kBlockDepth + kLanes<T>;
    for (size_t i = 0; i < rows; ++i) PairNeighbours(&m(i, 0), depth, to + i * kStride);
    return {to, kStride, 1};
  }
  const size_t stride = RoundUp(rows, kLanes<T>);
  for (size_t k = 0; k < depth; k += 2) {
    for (size_t i = 0; i < rows; i += kLanes<T>) {
      Prefetch(&m(i, k), 16 * m.column_stride);
      Prefetch(&m(i, k), 17 * m.column_stride);
    }
    PairRows(&m(0, k), k + 1 < depth ? &m(0, k + 1) : nullptr, rows, to + k / 2 * stride);
  }
  return {to, 1, stride};
}

// How a thread's scratch memory is divided.
template <class T>
struct Rooms {
  static constexpr size_t kOfB = kBlockDepth * kBlockColumns;
  static constexpr size_t kOfA = (kBlockDepth + kLanes<T>)*kBlockRows;
  static constexpr size_t kOfPairs =
      kCanPair<T> ? (kBlockDepth + kLanes<T>)*std::max(kBlockRows, kWideColumns<T>) : 0;

  explicit Rooms(T* scratch) : b(scratch), a(b + kOfB), pairs(a + kOfA) {}

  T *b, *a, *pairs;
};

// Packs the B of a slab, and gives its first panel.
template <bool kPaired, size_t kWidth, class T>
Matrix<T> PackSlab(const Product<T>& slab, Rooms<T> rooms) {
  if constexpr (kPaired) {
    const size_t pairs = DivideUp(slab.depth, 2);
    for (size_t j = 0; j < slab.columns; j += kWidth) {
      const size_t columns = std::min(kWidth, slab.columns - j);
      const Matrix<T> b = Paired(slab.b.From(0, j).Transposed(), columns, slab.depth, rooms.pairs);
      PackPanelsOf<kWidth>(b.Transposed(), pairs, columns, rooms.b + j * pairs);
    }
  } else {
    PackPanelsOf<kWidth>(slab.b, slab.depth, slab.columns, rooms.b);
  }
  return {rooms.b, kWidth, 1};
}

// A slab has all rows, and one block of the columns and of the depth.
template <bool kPaired, class T>
void MultiplySlab(Product<T> slab, Rooms<T> rooms) {
  const size_t steps = kPaired ? DivideUp(slab.depth, 2) : slab.depth;
  const bool packed = kPaired || !slab.b_in_place;
  if (packed) {
    slab.b = slab.columns <= kTileColumns<T> ? PackSlab<kPaired, kTileColumns<T>>(slab, rooms)
                                             : PackSlab<kPaired, kWideColumns<T>>(slab, rooms);
  }
  const size_t block_rows = EvenBlock(slab.rows, kBlockRows, kTileRows);
  for (size_t i = 0; i < slab.rows; i += block_rows) {
    Product<T> block = Portion(slab, i, i + block_rows, 0, slab.columns);
    if constexpr (kPaired) block.a = Paired(block.a, block.rows, block.depth, rooms.pairs);
    block.depth = steps;
    MultiplyBlock<kPaired>(block, (packed ? steps : 1) * kWideColumns<T>, rooms.a);
  }
}

template <class T>
Matrix<T> AsMatrix(const Tensor& m) {
  return {In<T>(m), m.stride()[0], m.stride()[1]};
}

}  // namespace

template <class T>
void PackPanels(Matrix<T> b, size_t depth, size_t columns, T* panels) {
  PackPanelsOf<kTileColumns<T>>(b, depth, columns, panels);
}

template <class T>
size_t Product<T>::ScratchSize() {
  return Rooms<T>::kOfB + Rooms<T>::kOfA + Rooms<T>::kOfPairs;
}

template <class T>
void Product<T>::Run(T* scratch) const {
  WithPairing<T>(paired, [&]<bool kPaired>() {
    constexpr size_t kStep = kPaired ? 2 : 1;
    const size_t block_columns = EvenBlock(columns, kBlockColumns, kWideColumns<T>);
    const size_t block_depth = EvenBlock(depth, kStep * kBlockDepth, kStep);
    for (size_t j = 0; j < columns; j += block_columns) {
      for (size_t k = 0; k < depth; k += block_depth) {
        Product slab = Portion(*this, 0, rows, j, j + block_columns);
        slab.depth = std::min(block_depth, depth - k);
        slab.a = slab.a.From(0, k);
        slab.b = slab.b.From(k, 0);
        if (k > 0) slab.beta = 1;
        MultiplySlab<kPaired>(slab, Rooms<T>(scratch));
      }
    }
  });
}

template void PackPanels(Matrix<float>, size_t, size_t, float*);
template void PackPanels(Matrix<double>, size_t, size_t, double*);
template struct Product<float>;
template struct Product<double>;

void VectorBackend::MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias,
                           double beta, Tensor& c) {
  VisitFloating(c.data_type(), [&]<class T>(T) {
    const Product<T> whole = {
        c.shape(0), c.shape(1), a.shape(1), AsMatrix<T>(a), AsMatrix<T>(b), Out<T>(c),
        c.stride()[0], static_cast<T>(alpha), static_cast<T>(beta), In<T>(bias),
        // For one tile of rows B is read once, and packing it would cost more than the product.
        c.shape(0) <= kTileRows && b.stride()[1] == 1 && c.shape(1) % kLanes<T> == 0,
        pairs_ && PairsPay(c.shape(0), c.shape(1), a.shape(1))};
    if (whole.rows == 1 && whole.a.column_stride == 1 && beta == 0) {
      constexpr size_t kUnit = kTileColumns<T>;
      return team_.For(DivideUp(whole.columns, kUnit), kUnit * whole.depth, [&](Part part) {
        MultiplyRow(Portion(whole, 0, 1, part.begin * kUnit, part.end * kUnit));
      });
    }
    // Threads form the grid that gives each the least to read: its rows of A and columns of B.
    const size_t tiles_down = DivideUp(whole.rows, kWideRows);
    const size_t tiles_across = DivideUp(whole.columns, kWideColumns<T>);
    const size_t parts = team_.Parts(tiles_down * tiles_across, 8 * whole.depth);
    const auto cost = [&](size_t across) {
      const size_t rows = DivideUp(tiles_down, parts / across) * kWideRows;
      const size_t columns = DivideUp(tiles_across, across) * kWideColumns<T>;
      const size_t row_cost = whole.a.column_stride == 1 ? 1 : 2;  // Packing costs as much again.
      return rows * columns + kTileColumns<T> * (row_cost * rows + 2 * columns);
    };
    size_t across = 1;
    for (size_t n = 2; n <= std::min(parts, tiles_across); ++n) {
      if (cost(n) <= cost(across)) across = n;
    }
    const size_t down = std::min(parts / across, tiles_down);

    const Scratch<T> scratch(c, Product<T>::ScratchSize(), down * across);
    // A thread's columns are cut further, so that they can be dealt out.
    const size_t blocks = tiles_across / across * kWideColumns<T> / kBlockColumns;
    const size_t cuts = down * across == 1 ? 1 : std::clamp<size_t>(blocks, 1, 4);
    const size_t strips = across * cuts;
    team_.Deal(down * strips, down * across, [&](size_t thread, size_t item) {
      const auto row = [&](size_t i) { return tiles_down * i / down * kWideRows; };
      const auto column = [&](size_t j) { return tiles_across * j / strips * kWideColumns<T>; };
      const size_t i = item / strips;
      const size_t j = item % strips;
      Portion(whole, row(i), row(i + 1), column(j), column(j + 1)).Run(scratch[thread]);
    });
  });
}

// A thread takes whole products, unless they are too few to share out evenly.
void VectorBackend::MatMulBatch(const Tensor& a, const Tensor& b, Tensor& c) {
  const size_t count = c.shape(0);
  const size_t work = c.Size() / count * a.shape(2) / 8;
  const bool uneven = count < 4 * team_.threads() && count % team_.threads() != 0;
  if (uneven && work > 4 * Team::kGrain) return Backend::MatMulBatch(a, b, c);
  VisitFloating(c.data_type(), [&]<class T>(T) {
    const size_t parts = team_.Parts(count, work + 64);
    const Scratch<T> scratch(c, Product<T>::ScratchSize(), parts);
    const auto matrix = [](const Tensor& m, size_t i) {
      return Matrix<T>{In<T>(m) + i * m.stride()[0], m.stride()[1], m.stride()[2]};
    };
    team_.Deal(count, parts, [&, out = Out<T>(c)](size_t thread, size_t i) {
      Product<T>{.rows = c.shape(1),
                 .columns = c.shape(2),
                 .depth = a.shape(2),
                 .a = matrix(a, i),
                 .b = matrix(b, i),
                 .c = out + i * c.stride()[0],
                 .c_stride = c.stride()[1],
                 .paired = pairs_ && PairsPay(c.shape(1), c.shape(2), a.shape(2))}
          .Run(scratch[thread]);
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
