// The direct convolution and its input gradient. Each is a matrix product whose rows are pixels,
// but the rows are not copied together: the kernel follows a pointer for each pixel and tap.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/direct.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// A panel writes one cache line of each pixel, a pattern for which it asks this many pixels early.
constexpr size_t kAhead = 24;

// A place in the filter: how far it reaches from a pixel's own place in the source (which may wrap
// round), and where its weights start in a panel.
struct Tap {
  size_t down, across, weights;
};

// Every step-th pixel of the result along one axis, and where the source is read for them.
struct Axis {
  size_t first, step, size;
  size_t source_step, source_size;

  size_t count() const { return first < size ? DivideUp(size - first, step) : 0; }
};

// Pixels of the result that sum the same taps.
struct Lattice {
  Axis rows, columns;
  std::vector<Tap> taps;
  bool padded = true;
};

// Some pixels of a lattice, as the kernel takes them.
template <class T>
struct PixelBlock {
  const T** sources;  // [taps][capacity], each to `depth` values.
  size_t* places;     // Each pixel's first element in the result.
  size_t capacity, depth, ahead;
  std::span<const Tap> taps;
  T* out;
  Finish<T> finish;
};

// Writes the `columns` channels from `channel` on, one panel's worth, for `count` pixels.
template <bool kPaired, class T>
HWY_NOINLINE void SumTaps(const PixelBlock<T> block, size_t count, const T* panel, size_t channel,
                          size_t columns) {
  // The next panel comes from far away, so each of eight tiles asks for a part of it as it goes. A
  // tall tile has no register left for that.
  constexpr size_t kStep = kTileColumns<T> / 8;
  const size_t size = block.taps.size() * block.depth * kTileColumns<T>;
  ForTiles<T>(count, columns,
              [&]<size_t kRows, size_t kVectors>(size_t row) __attribute__((noinline)) {
                Tile<T, kRows, kVectors, kPaired> tile;
                for (size_t i = 0; i < kRows; ++i)
                  Prefetch(block.out, block.places[row + i] + channel + block.ahead);
                const T* const* sources = block.sources + row;
                for (const Tap& tap : block.taps) {
                  const T* weights = panel + tap.weights;
                  const size_t next = size + row / kTileRows % 8 * block.depth * kStep;
                  const auto value = [=](size_t i, size_t k) {
                    if (i == 0 && kTileRows <= 6) Prefetch(weights, next + k * kStep);
                    return sources[i][k];
                  };
                  tile.Accumulate(value, weights, block.depth);
                  sources += block.capacity;
                }
                block.finish.Into(block.out, [&, places = block.places + row](auto store) {
                  tile.ForEach(columns, [=](size_t i, size_t j, size_t n, Vec<T> sums) {
                    store(sums, places[i] + channel + j, channel + j, n);
                  });
                });
              });
}

// For each group, a map from `depth` of the source's channels to `columns` of the result's.
template <class T>
struct Correlation {
  void Run(const Team& team, const Lattice& lattice) const {
    const size_t pixels = batch * lattice.rows.count() * lattice.columns.count();
    if (pixels == 0) return;
    const size_t window = std::max<size_t>(1, lattice.taps.size()) * depth;
    const size_t panels = DivideUp(columns, kTileColumns<T>);
    const size_t parts = team.Parts(DivideUp(pixels, kTileRows) * panels * groups, 8 * window);
    const size_t capacity =
        EvenBlock(pixels, std::clamp<size_t>(32768 / window, 60, 384), kTileRows);
    const size_t blocks = DivideUp(pixels, capacity);
    // Few pixels, as in a batch of one, are shared out by the result's channels too.
    const size_t slices = parts == 1 ? 1 : std::min(panels, DivideUp(8 * parts, blocks * groups));

    const Scratch<const T*> sources(*result, lattice.taps.size() * capacity, parts);
    const Scratch<size_t> places(*result, capacity, parts);
    const Tensor zeros =
        lattice.padded ? Tensor({depth}, result->device(), result->data_type()) : Tensor();
    team.Deal(
        blocks * groups * slices, parts, [&, out = Out<T>(*result)](size_t thread, size_t item) {
          const size_t first = item / slices / groups * capacity;
          const size_t count = std::min(capacity, pixels - first);
          const size_t group = item / slices % groups;
          const PixelBlock<T> block = {sources[thread],           places[thread], capacity, depth,
                                       kAhead * groups * columns, lattice.taps,   out,      finish};
          Point(lattice, group, first, count, In<T>(zeros), block);
          const Part slice = Part::Of(panels, slices, item % slices);
          for (size_t panel = slice.begin; panel < slice.end; ++panel) {
            const size_t j = panel * kTileColumns<T>;
            WithPairing<T>(paired, [&]<bool kPaired>() {
              SumTaps<kPaired>(block, count, weights + group * group_stride + panel * panel_stride,
                               group * columns + j, columns - j);
            });
          }
          const size_t left = slice.begin * kTileColumns<T>;
          finish.Activate(out + block.places[0] + group * columns + left, count,
                          std::min(columns, slice.end * kTileColumns<T>) - left, groups * columns);
        });
  }

  void Point(const Lattice& lattice, size_t group, size_t first, size_t count, const T* zeros,
             const PixelBlock<T>& block) const {
    const Axis down = lattice.rows;
    const Axis across = lattice.columns;
    const size_t source_pixel = groups * depth;
    const size_t result_pixel = groups * columns;
    const T* channels = source + group * depth;
    // Row by row, each tap's pointers advance evenly.
    Pixel pixel(first, down.count(), across.count());
    for (size_t i = 0; i < count; pixel.column = pixel.width - 1, pixel.Advance()) {
      const size_t length = std::min(count - i, pixel.width - pixel.column);
      const size_t line = pixel.image * down.size + down.first + pixel.row * down.step;
      const size_t place = line * across.size + across.first + pixel.column * across.step;
      size_t* places = block.places + i;
      for (size_t k = 0; k < length; ++k) places[k] = (place + k * across.step) * result_pixel;
      const T** to = block.sources + i;
      for (const Tap tap : lattice.taps) {
        const size_t row = pixel.row * down.source_step + tap.down;
        const size_t width = row < down.source_size ? across.source_size : 0;
        const size_t start = (pixel.image * down.source_size + row) * across.source_size;
        size_t column = pixel.column * across.source_step + tap.across;
        for (size_t k = 0; k < length; ++k, column += across.source_step) {
          to[k] = column < width ? channels + (start + column) * source_pixel : zeros;
        }
        to += block.capacity;
      }
      i += length;
    }
  }

  const T* source;
  size_t batch, groups, depth, columns;
  const T* weights;
  size_t group_stride, panel_stride;
  Tensor* result;
  Finish<T> finish;
  bool paired;  // Then `depth` counts pairs.
};

// The taps along one axis that reach input `phase` from some output, and how far that output is.
std::vector<std::pair<size_t, size_t>> TapsReaching(size_t phase, size_t kernel, size_t stride,
                                                    size_t pad, size_t dilation) {
  std::vector<std::pair<size_t, size_t>> taps;
  for (size_t i = 0; i < kernel; ++i) {
    const auto distance = static_cast<ptrdiff_t>(phase + pad - i * dilation);
    const auto step = static_cast<ptrdiff_t>(stride);
    if (distance % step == 0) taps.emplace_back(i, distance / step);
  }
  return taps;
}

// Whether pairs of `depth` channels pay in a map to `columns`.
bool SuitsPairs(const Geometry& g, size_t depth, size_t columns) {
  return depth % 2 == 0 &&
         PairsPay(g.batch * g.out_height * g.out_width, columns, g.kernel_h * g.kernel_w * depth);
}

}  // namespace

template <class T>
void DirectConvolution<T>::Forward(const Tensor& x, const FilterBank& filters,
                                   const Epilogue& epilogue, Tensor& y) const {
  const bool paired = pairs && SuitsPairs(g, g.channels / g.groups, g.out_channels / g.groups);
  ForwardPacked(x, PackFilters<T>(team, g, filters, paired), paired, epilogue, y);
}

template <class T>
void DirectConvolution<T>::ForwardPacked(const Tensor& x, const Tensor& packed, bool paired,
                                         const Epilogue& epilogue, Tensor& y) const {
  const size_t columns = g.out_channels / g.groups;
  const Tensor source = paired ? InPairs<T>(team, x, 1) : x;
  const size_t channels = g.channels / g.groups / (paired ? 2 : 1);
  const size_t window = g.kernel_h * g.kernel_w * channels;
  Lattice lattice = {
      {0, 1, g.out_height, g.stride_h, g.height}, {0, 1, g.out_width, g.stride_w, g.width}, {}};
  // To a 1×1 filter without a stride, the batch is one long row.
  if (g.kernel_h * g.kernel_w * g.stride_h * g.stride_w == 1 && g.pad_h + g.pad_w == 0 &&
      g.height == g.out_height) {
    const size_t pixels = g.batch * g.height * g.width;
    lattice = {{0, 1, 1, 1, 1}, {0, 1, pixels, 1, pixels}, {}, false};
  }
  for (size_t i = 0; i < g.kernel_h; ++i) {
    for (size_t j = 0; j < g.kernel_w; ++j) {
      lattice.taps.push_back({i * g.dilation_h - g.pad_h, j * g.dilation_w - g.pad_w,
                              lattice.taps.size() * channels * kTileColumns<T>});
    }
  }
  Correlation<T>{In<T>(source),
                 lattice.padded ? g.batch : 1,
                 g.groups,
                 channels,
                 columns,
                 In<T>(packed),
                 packed.Size() / g.groups,
                 window * kTileColumns<T>,
                 &y,
                 Finish<T>(epilogue),
                 paired}
      .Run(team, lattice);
}

// With a stride, an input is reached by only some of the taps, which depend on its remainder. Each
// remainder is a convolution of its own, without a stride.
template <class T>
void DirectConvolution<T>::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  const size_t channels = g.channels / g.groups;
  const size_t taps = g.kernel_h * g.kernel_w;
  const bool paired = pairs && SuitsPairs(g, g.out_channels / g.groups, channels);
  const Tensor source = paired ? InPairs<T>(team, dy, 1) : dy;
  const Tensor rows = paired ? InPairs<T>(team, weight, taps * channels) : weight;
  const size_t filters = g.out_channels / g.groups / (paired ? 2 : 1);
  const Tensor packed =
      PackMatrices<T>(team, weight, g.groups * taps, filters, channels, [&](size_t i) {
        return Matrix<T>{In<T>(rows) + (i / taps * filters * taps + i % taps) * channels,
                         taps * channels, 1};
      });
  const size_t tap_size = packed.Size() / g.groups / taps;
  const Correlation<T> correlation = {
      In<T>(source), g.batch,       g.groups,        filters,
      channels,      In<T>(packed), taps * tap_size, filters * kTileColumns<T>,
      &dx,           Finish<T>(),   paired};
  for (size_t row = 0; row < std::min(g.stride_h, g.height); ++row) {
    for (size_t column = 0; column < std::min(g.stride_w, g.width); ++column) {
      Lattice lattice = {{row, g.stride_h, g.height, 1, g.out_height},
                         {column, g.stride_w, g.width, 1, g.out_width},
                         {}};
      for (const auto& [i, down] :
           TapsReaching(row, g.kernel_h, g.stride_h, g.pad_h, g.dilation_h)) {
        for (const auto& [j, across] :
             TapsReaching(column, g.kernel_w, g.stride_w, g.pad_w, g.dilation_w)) {
          lattice.taps.push_back({down, across, (i * g.kernel_w + j) * tap_size});
        }
      }
      correlation.Run(team, lattice);
    }
  }
}

template void DirectConvolution<float>::Forward(const Tensor&, const FilterBank&, const Epilogue&,
                                                Tensor&) const;
template void DirectConvolution<double>::Forward(const Tensor&, const FilterBank&, const Epilogue&,
                                                 Tensor&) const;
template void DirectConvolution<float>::InputGradient(const Tensor&, const Tensor&, Tensor&) const;
template void DirectConvolution<double>::InputGradient(const Tensor&, const Tensor&, Tensor&) const;

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
