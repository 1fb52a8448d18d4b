// Winograd's weight gradient. The products sum over a block of tiles, and are transformed back for
// each block: that costs no more than adding them up would, in a quarter of the memory.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/winograd_weights.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace winograd {
namespace {

// Output channels come in panels that are whole vectors and whole tiles of the product.
constexpr size_t kFilterPanel = std::max<size_t>(24, std::lcm(kTileRows, kLanes<float>));

// Transforms the products of `filters` by `width` channels into their weights, or adds them.
HWY_NOINLINE void WriteFilters(Planes products, size_t filters, size_t width, bool add,
                               float* weight, size_t channels) {
  for (size_t k = 0; k < filters; ++k, weight += 9 * channels) {
    ForVectors<float>(width, [=](size_t c, size_t n) {
      const float* from = products.values + k * kPanel + c;
      Apply<FilterGradient>(
          [&](size_t i, size_t j) { return Load(from + (6 * i + j) * products.stride); },
          [&](size_t i, size_t j, V value) {
            float* to = weight + (3 * i + j) * channels + c;
            Store(add ? value + Load(to, n) : value, to, n);
          });
    });
  }
}

void SumOverTiles(const Team& team, const Geometry& g, const Tensor& x, const Tensor& dy,
                  Tensor& dweight) {
  const Tiling tiling = {g.batch, g.out_height, g.out_width};
  const size_t filter_width = std::min(kFilterPanel, RoundUp(g.out_channels, kLanes<float>));
  const size_t channel_panels = DivideUp(g.channels, kPanel);
  const Grid grid(team, tiling.count(), DivideUp(g.out_channels, filter_width), filter_width,
                  g.channels);
  const size_t block = EvenBlock(DivideUp(grid.tiles, grid.tile_parts),
                                 std::clamp<size_t>(g.channels + g.out_channels, 64, 128), 1);

  const Scratch<float> inputs(x, channel_panels * Planes::Size(block, kPanel), grid.threads());
  const Scratch<float> gradients(
      x, DivideUp(grid.panels, grid.panel_parts) * Planes::Size(block, filter_width),
      grid.threads());
  const Scratch<float> products(x, Planes::Size(filter_width, kPanel), grid.threads());
  const bool alone = grid.tile_parts == 1;
  const Scratch<float> shares(x, alone ? 0 : dweight.Size(), grid.tile_parts);
  const Tensor zeros({std::max(g.channels, g.out_channels)}, x.device());

  grid.Run(team, [&, out = Out<float>(dweight)](size_t thread, Part tiles, Part panels) {
    const size_t first_filter = panels.begin * filter_width;
    const size_t filters = std::min(g.out_channels, panels.end * filter_width) - first_filter;
    const Source images = {In<float>(x), g.height, g.width, g.channels,
                           g.channels,   g.pad_h,  g.pad_w, In<float>(zeros)};
    const Source errors = {In<float>(dy) + first_filter,
                           g.out_height,
                           g.out_width,
                           g.out_channels,
                           filters,
                           0,
                           0,
                           In<float>(zeros)};
    const Planes v(inputs[thread], block, kPanel);
    const Planes e(gradients[thread], block, filter_width);
    const Planes m(products[thread], filter_width, kPanel);
    float* weight = (alone ? out : shares[tiles.index]) + first_filter * 9 * g.channels;
    for (size_t first = tiles.begin; first < tiles.end; first += block) {
      const size_t count = std::min(block, tiles.end - first);
      TransformTiles<Input>(images, tiling, first, count, v);
      TransformTiles<OutputGradient>(errors, tiling, first, count, e);
      for (size_t k = 0; k < filters; k += filter_width) {
        const size_t rows = std::min(filter_width, filters - k);
        for (size_t c = 0; c < g.channels; c += kPanel) {
          const size_t width = std::min(kPanel, g.channels - c);
          MultiplyPlanes<true>(e.Panel(k / filter_width), e.width, e.stride, v.Panel(c / kPanel),
                               v.stride, m, rows, width, count);
          WriteFilters(m, rows, width, first > tiles.begin, weight + k * 9 * g.channels + c,
                       g.channels);
        }
      }
    }
  });
  if (!alone) SumShares(team, shares, grid.tile_parts, dweight);
}

}  // namespace
}  // namespace winograd

void WinogradConvolution::WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const {
  winograd::SumOverTiles(team, g, x, dy, dweight);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
