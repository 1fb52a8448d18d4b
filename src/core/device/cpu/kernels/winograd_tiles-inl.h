// What all directions of Winograd's convolution share: images cut into tiles, their transforms, the
// 36 matrix products, and the split among threads.
#if defined(SINGA_WINOGRAD_TILES_INL_H) == \
    defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_WINOGRAD_TILES_INL_H
#undef SINGA_WINOGRAD_TILES_INL_H
#else
#define SINGA_WINOGRAD_TILES_INL_H
#endif

#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/winograd_transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE::winograd {

inline constexpr size_t kPlanes = 36;
inline constexpr size_t kPanel = kTileColumns<float>;

/// The output's squares of 4×4, counted row by row through the batch. The last may hang over.
struct Tiling {
  struct Place {
    size_t image, row, column;
  };

  size_t across() const { return DivideUp(width, 4); }
  size_t per_image() const { return DivideUp(height, 4) * across(); }
  size_t count() const { return batch * per_image(); }
  Place At(size_t tile) const {
    return {tile / per_image(), tile % per_image() / across() * 4, tile % across() * 4};
  }
  HWY_INLINE void Advance(Place* place) const {
    place->column += 4;
    if (place->column < width) return;
    place->column = 0;
    place->row += 4;
    if (place->row < height) return;
    *place = {place->image + 1, 0, 0};
  }

  size_t batch, height, width;
};

/// 36 matrices of [rows][width], or several such panels side by side.
struct Planes {
  /// The distance between planes: an odd number of cache lines, so that they fall into different
  /// sets of the cache.
  static size_t Stride(size_t rows, size_t width) { return (DivideUp(rows * width, 16) | 1) * 16; }
  static size_t Size(size_t rows, size_t columns) { return kPlanes * Stride(rows, columns); }

  Planes(float* memory, size_t rows, size_t panel_width)
      : values(memory), width(panel_width), stride(Stride(rows, panel_width)) {}
  HWY_INLINE float* Panel(size_t panel) const { return values + panel * kPlanes * stride; }

  float* values;
  size_t width, stride;
};

/// Images, and how far a tile starts before its output.
struct Source {
  /// `zeros` holds a row of pixels.
  static Source Of(const Tensor& images, size_t pad_h, size_t pad_w, const Tensor& zeros) {
    return {In<float>(images), images.shape(2), images.shape(3), images.shape(1),
            images.shape(1),   pad_h,           pad_w,           In<float>(zeros)};
  }
  Source Channels(size_t first, size_t count) const {
    Source part = *this;
    part.values += first;
    part.channels = count;
    return part;
  }

  const float* values;
  size_t height, width, pixel_stride, channels, pad_h, pad_w;
  const float* zeros;
};

/// A row of zeros for a Source of either side of a convolution.
inline Tensor ZeroRow(const Geometry& g, const Tensor& beside) {
  return Tensor({std::max(g.width * g.channels, g.out_width * g.out_channels)}, beside.device());
}

/// Writes the transforms of `count` tiles as the rows of `planes`.
template <class Transform>
HWY_NOINLINE void TransformTiles(Source source, Tiling tiling, size_t first, size_t count,
                                 Planes planes) {
  constexpr size_t kSide = Transform::kIn;
  const size_t pixel = source.pixel_stride;
  const size_t line = source.width * pixel;
  Tiling::Place place = tiling.At(first);
  for (size_t tile = 0; tile < count; ++tile, tiling.Advance(&place)) {
    const size_t top = place.row - source.pad_h;  // These may wrap round.
    const size_t left = place.column - source.pad_w;
    std::array<const float*, kSide> rows;
    for (size_t i = 0; i < kSide; ++i) {
      rows[i] = top + i < source.height
                    ? source.values + (place.image * source.height + top + i) * line
                    : source.zeros;
    }
    float* row = planes.values + tile * planes.width;
    size_t column = 0;
    ForVectors<float>(source.channels, [&](size_t c, size_t n) {
      float* to = row + column;
      const auto read = [&](size_t i, size_t j) {
        const float* from = rows[i] + ((left + j) * pixel + c);
        // For the tile below. The processor does not foresee a walk along six rows that pauses.
        if (i + 4 >= kSide && j < 4) Prefetch(from, 4 * line);
        return Load(from, n);
      };
      Apply<Transform>(
          read,
          [&](size_t, size_t, V value) { Store(value, std::exchange(to, to + planes.stride)); },
          [&](size_t j) { return left + j < source.width; });
      column += kLanes<float>;
      if (column == planes.width) column = 0, row += kPlanes * planes.stride;
    });
  }
}

/// For each plane, C [rows][kPanel] = A [rows, depth] times the panel B [depth][kPanel], of which
/// `columns` count. A is stored [rows][width], or [depth][width] if kTransposed. With
/// kAdd the product is added to C.
template <bool kTransposed, bool kAdd = false>
HWY_NOINLINE void MultiplyPlanes(const float* a, size_t a_width, size_t a_stride, const float* b,
                                 size_t b_stride, Planes c, size_t rows, size_t columns,
                                 size_t depth) {
  for (size_t plane = 0; plane < kPlanes;
       ++plane, a += a_stride, b += b_stride, c.values += c.stride) {
    const Matrix<float> matrix = {a, kTransposed ? 1 : a_width, kTransposed ? a_width : 1};
    ForTiles<float>(rows, columns, [&]<size_t kRows, size_t kVectors>(size_t row) {
      Tile<float, kRows, kVectors> tile;
      tile.Accumulate(matrix.From(row, 0), b, depth);
      tile.ForEach(kPanel, [to = c.values + row * kPanel](size_t i, size_t j, size_t, V sums) {
        Store(kAdd ? sums + Load(to + i * kPanel + j) : sums, to + i * kPanel + j);
      });
    });
  }
}

/// Threads form a grid over tiles and panels of channels. Those that share tiles each transform
/// them, and those that share channels each go through the filters, so the grid is as square as the
/// two costs make it.
struct Grid {
  Grid(const Team& team, size_t tile_count, size_t panel_count, size_t panel_width, size_t depth)
      : tiles(tile_count), panels(panel_count) {
    const size_t parts = team.Parts(tiles * panels, kPlanes * depth);
    const auto cost = [&](size_t across) {
      const size_t rows = DivideUp(tiles, parts / across);
      const size_t columns = DivideUp(panels, across) * panel_width;
      return rows * columns + 4 * (rows + columns);
    };
    for (size_t n = 2; n <= std::min(parts, panels); ++n) {
      if (cost(n) < cost(panel_parts)) panel_parts = n;
    }
    tile_parts = std::min(parts / panel_parts, tiles);
  }

  size_t threads() const { return tile_parts * panel_parts; }

  size_t tiles, panels, tile_parts = 1, panel_parts = 1;
};

/// The filters as a map from `depth` channels to `columns`. The input gradient is the convolution
/// of dy with the filters turned by 180°, from output channels to input channels.
struct Filters {
  /// Transformed filters are four times as large. Beyond this many values they outgrow the caches.
  static constexpr size_t kCachedSize = size_t{1} << 20;

  size_t panels() const { return DivideUp(columns, kPanel); }
  size_t PanelSize() const { return Planes::Size(depth, kPanel); }
  bool FitCache() const { return panels() * PanelSize() <= kCachedSize; }

  /// One panel's planes. Unless mirrored, `weight` is what PackFilters gives.
  void TransformPanel(const Tensor& weight, size_t panel, float* memory) const;
  /// All panels, one after another.
  Tensor Transform(const Team& team, const Tensor& weight) const;

  size_t depth, columns;
  bool mirrored;
};

/// The channels-last result of a convolution.
struct Target {
  Tiling tiling;
  size_t channels;
  float* values;
  Finish<float> finish;
};

/// Multiplies `count` transformed tiles by one panel of transformed filters, and writes that
/// panel's channels of the result. `products` is scratch memory.
void FinishPanel(Planes tiles, size_t first, size_t count, const float* filters, size_t depth,
                 size_t panel, Planes products, const Target& target);

}  // namespace singa::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
