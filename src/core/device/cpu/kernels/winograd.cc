// Winograd's convolution and its input gradient. A thread takes a block of tiles through the input
// transform, the products and the output transform while they are in its cache.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/winograd.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace winograd {
namespace {

// The filters as a map from `depth` channels to `columns`. The input gradient is the convolution of
// dy with the filters turned by 180°, from output channels to input channels.
struct Filters {
  size_t PanelSize() const { return Planes::Size(depth, kPanel); }
  size_t ScratchSize() const { return mirrored ? 0 : 9 * depth * kPanel; }

  void TransformPanel(size_t panel, float* memory, float* scratch) const {
    const size_t first = panel * kPanel;
    const size_t width = std::min(kPanel, columns - first);
    const Planes planes(memory, depth, kPanel);
    if (!mirrored)
      PackPanels<float>({weight + first * 9 * depth, 1, 9 * depth}, 9 * depth, width, scratch);
    const float* from = mirrored ? weight + 8 * columns + first : scratch;
    const auto tap_step = static_cast<ptrdiff_t>(mirrored ? -columns : depth * kPanel);
    const size_t row_step = mirrored ? 9 * columns : kPanel;
    for (size_t row = 0; row < depth; ++row, from += row_step) {
      ForVectors<float>(width, [=](size_t c, size_t n) {
        float* to = planes.values + row * kPanel + c;
        Apply<Filter>(
            [&](ptrdiff_t i, ptrdiff_t j) { return Load(from + (3 * i + j) * tap_step + c, n); },
            [&](size_t, size_t, V value) { Store(value, std::exchange(to, to + planes.stride)); });
      });
    }
  }

  const float* weight;
  size_t depth, columns;
  bool mirrored;
};

// Transforms one panel's products into channels [channel, channel + width) of `count` tiles.
HWY_NOINLINE void WriteTiles(Planes products, Tiling tiling, size_t first, size_t count,
                             size_t width, size_t channel, const Finish<float>& finish, float* out,
                             size_t pixel) {
  const size_t line = tiling.width * pixel;
  finish.Into(out, [&](auto store) {
    Tiling::Place place = tiling.At(first);
    for (size_t tile = 0; tile < count; ++tile, tiling.Advance(&place)) {
      const size_t corner =
          (place.image * tiling.height + place.row) * line + place.column * pixel + channel;
      const size_t rows = tiling.height - place.row;
      const size_t columns = tiling.width - place.column;
      ForVectors<float>(width, [=](size_t c, size_t n) {
        const float* from = products.values + tile * kPanel + c;
        Apply<Output>(
            [&](size_t i, size_t j) { return Load(from + (6 * i + j) * products.stride); },
            [&](size_t i, size_t j, V value) {
              if (i < rows && j < columns)
                store(value, corner + i * line + j * pixel + c, channel + c, n);
            });
      });
    }
  });
}

void Correlate(const Team& team, Source source, const Filters& filters, const Finish<float>& finish,
               Tensor& y) {
  const Tiling tiling = {y.shape(0), y.shape(2), y.shape(3)};
  const size_t depth = filters.depth;
  const Grid grid(team, tiling.count(), DivideUp(filters.columns, kPanel), kPanel, depth);
  const size_t own_tiles = DivideUp(grid.tiles, grid.tile_parts);

  // Transformed filters are four times as large. Where they would outgrow the caches, or be read
  // only once, each panel is made when it is needed, and large blocks of tiles pay for that.
  constexpr size_t kSharedFloats = size_t{1} << 20;
  constexpr size_t kSmallBlock = 48;
  constexpr size_t kLargeBlock = 132;
  const bool shared = grid.panels * filters.PanelSize() <= kSharedFloats &&
                      (own_tiles > kSmallBlock || grid.tile_parts > 1);
  const size_t block = EvenBlock(own_tiles, shared ? kSmallBlock : kLargeBlock, kTileRows);

  const Scratch<float> transformed(y, filters.PanelSize(), shared ? grid.panels : grid.threads());
  const Scratch<float> packed(y, filters.ScratchSize(), team.threads());
  if (shared) {
    team.For(grid.panels, filters.PanelSize(), [&](Part part) {
      for (size_t panel = part.begin; panel < part.end; ++panel) {
        filters.TransformPanel(panel, transformed[panel], packed[part.index]);
      }
    });
  }

  const size_t padded_depth = RoundUp(depth, kLanes<float>);
  const Scratch<float> inputs(y, Planes::Size(block, padded_depth), grid.threads());
  const Scratch<float> products(y, Planes::Size(block, kPanel), grid.threads());
  const Tensor zeros({depth}, y.device());
  source.zeros = In<float>(zeros);
  grid.Run(team, [&, out = Out<float>(y)](size_t thread, Part tiles, Part panels) {
    const Planes v(inputs[thread], block, padded_depth);
    const Planes m(products[thread], block, kPanel);
    for (size_t first = tiles.begin; first < tiles.end; first += block) {
      const size_t count = std::min(block, tiles.end - first);
      TransformTiles<Input>(source, tiling, first, count, v);
      for (size_t panel = panels.begin; panel < panels.end; ++panel) {
        float* u = transformed[shared ? panel : thread];
        if (!shared) filters.TransformPanel(panel, u, packed[thread]);
        const size_t channel = panel * kPanel;
        const size_t width = std::min(kPanel, filters.columns - channel);
        MultiplyPlanes<false>(v.values, v.width, v.stride, u, Planes::Stride(depth, kPanel), m,
                              count, width, depth);
        WriteTiles(m, tiling, first, count, width, channel, finish, out, filters.columns);
      }
    }
  });
}

}  // namespace
}  // namespace winograd

bool WinogradConvolution::Suits(const Geometry& g) {
  const bool plain = g.kernel_h == 3 && g.kernel_w == 3 && g.stride_h == 1 && g.stride_w == 1 &&
                     g.dilation_h == 1 && g.dilation_w == 1 && g.groups == 1;
  // In multiplications for a pair of channels, with what transforming a filter costs in those.
  constexpr size_t kFilterCost = 128;
  const size_t tiles = winograd::Tiling{g.batch, g.out_height, g.out_width}.count();
  const size_t direct = 9 * g.batch * g.out_height * g.out_width;
  return plain && std::min(g.channels, g.out_channels) >= 8 &&
         4 * (winograd::kPlanes * tiles + kFilterCost) <= 3 * direct;
}

void WinogradConvolution::Forward(const Tensor& x, const FilterBank& filters,
                                  const Epilogue& epilogue, Tensor& y) const {
  const Tensor weight = filters.Plain();
  winograd::Correlate(
      team, {In<float>(x), g.height, g.width, g.channels, g.channels, g.pad_h, g.pad_w, {}},
      {In<float>(weight), g.channels, g.out_channels, false}, Finish<float>(epilogue), y);
}

void WinogradConvolution::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  winograd::Correlate(team,
                      {In<float>(dy),
                       g.out_height,
                       g.out_width,
                       g.out_channels,
                       g.out_channels,
                       2 - g.pad_h,
                       2 - g.pad_w,
                       {}},
                      {In<float>(weight), g.out_channels, g.channels, true}, Finish<float>(), dx);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
