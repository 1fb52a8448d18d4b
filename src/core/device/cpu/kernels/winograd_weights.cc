// Winograd's weight gradient, alone or with the input's.
//
// The input gradient is a convolution of dy with the mirrored filters, and the gradient of those,
// for the "output gradient" x, is the weight's gradient mirrored. So both read the same 6×6 tiles
// of dy, and x takes the cheaper transform from 4×4.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/winograd_weights.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace winograd {
namespace {

// Output channels come in panels that are whole vectors and whole tiles of the product.
constexpr size_t kFilterPanel = std::max<size_t>(24, std::lcm(kTileRows, kLanes<float>));
constexpr size_t kJointBlock = 48;

// Transforms the products of `filters` by `width` channels into their weights, or adds them.
HWY_NOINLINE void WriteFilters(Planes products, size_t filters, size_t width, bool add,
                               float* weight, size_t channels) {
  for (size_t k = 0; k < filters; ++k, weight += 9 * channels) {
    ForVectors<float>(width, [=](size_t c, size_t n) {
      const float* from = products.values + k * kPanel + c;
      Apply<FilterGradient>(
          [&](size_t i, size_t j) { return Load(from + (6 * i + j) * products.stride); },
          [&](size_t i, size_t j, V value) {
            float* to = weight + (8 - 3 * i - j) * channels + c;
            Store(add ? value + Load(to, n) : value, to, n);
          });
    });
  }
}

struct Operands {
  Operands(const Geometry& g, const Tensor& x, const Tensor& dy)
      : tiling{g.batch, g.height, g.width},
        zeros(ZeroRow(g, x)),
        images(Source::Of(x, 0, 0, zeros)),
        errors(Source::Of(dy, 2 - g.pad_h, 2 - g.pad_w, zeros)) {}

  Tiling tiling;
  Tensor zeros;
  Source images, errors;
};

// For any size of filters. The products sum over a block of tiles, and are transformed back for
// each block, so they never leave the cache.
void SumByBlocks(const Team& team, const Geometry& g, const Operands& in, Tensor& dweight) {
  const size_t filter_width = std::min(kFilterPanel, RoundUp(g.out_channels, kLanes<float>));
  const Grid grid(team, in.tiling.count(), DivideUp(g.out_channels, filter_width), filter_width,
                  g.channels);
  const size_t block = EvenBlock(DivideUp(grid.tiles, grid.tile_parts),
                                 std::clamp<size_t>(g.channels + g.out_channels, 64, 128), 1);

  const Scratch<float> inputs(dweight, DivideUp(g.channels, kPanel) * Planes::Size(block, kPanel),
                              grid.threads());
  const Scratch<float> gradients(
      dweight, DivideUp(grid.panels, grid.panel_parts) * Planes::Size(block, filter_width),
      grid.threads());
  const Scratch<float> products(dweight, Planes::Size(filter_width, kPanel), grid.threads());
  const bool alone = grid.tile_parts == 1;
  const Scratch<float> shares(dweight, alone ? 0 : dweight.Size(), grid.tile_parts);
  auto* out = Out<float>(dweight);
  team.Deal(grid.threads(), grid.threads(), [&](size_t thread, size_t item) {
    const Part tiles = Part::Of(grid.tiles, grid.tile_parts, item / grid.panel_parts);
    const Part panels = Part::Of(grid.panels, grid.panel_parts, item % grid.panel_parts);
    const size_t first_filter = panels.begin * filter_width;
    const size_t filters = std::min(g.out_channels, panels.end * filter_width) - first_filter;
    const Planes x(inputs[thread], block, kPanel);
    const Planes dy(gradients[thread], block, filter_width);
    const Planes m(products[thread], filter_width, kPanel);
    float* weight = (alone ? out : shares[tiles.index]) + first_filter * 9 * g.channels;
    for (size_t first = tiles.begin; first < tiles.end; first += block) {
      const size_t count = std::min(block, tiles.end - first);
      TransformTiles<OutputGradient>(in.images, in.tiling, first, count, x);
      TransformTiles<Input>(in.errors.Channels(first_filter, filters), in.tiling, first, count, dy);
      for (size_t k = 0; k < filters; k += filter_width) {
        const size_t rows = std::min(filter_width, filters - k);
        for (size_t c = 0; c < g.channels; c += kPanel) {
          const size_t width = std::min(kPanel, g.channels - c);
          MultiplyPlanes<true>(dy.Panel(k / filter_width), dy.width, dy.stride, x.Panel(c / kPanel),
                               x.stride, m, rows, width, count);
          WriteFilters(m, rows, width, first > tiles.begin, weight + k * 9 * g.channels + c,
                       g.channels);
        }
      }
    }
  });
  if (!alone) SumShares(team, shares, grid.tile_parts, dweight);
}

// For filters that fit the cache: each share of the tiles sums all the products, and transforms
// them back once.
void SumWithInputGradient(const Team& team, const Geometry& g, const Operands& in,
                          const Filters& filters, const Tensor& weight, Tensor& dx,
                          Tensor& dweight) {
  const Tensor u = filters.Transform(team, weight);
  const Target target = {in.tiling, g.channels, Out<float>(dx), Finish<float>()};
  const size_t rows = g.out_channels;
  // An odd number of vectors spreads a column of long rows over the cache's sets.
  const size_t pitch = (DivideUp(rows, kLanes<float>) | (rows < 64 ? 0 : 1)) * kLanes<float>;
  const size_t parts = team.Parts(in.tiling.count(), u.Size() / 8);
  const size_t shares = ShareCount(parts, in.tiling.count(), kJointBlock);

  const Scratch<float> errors(dx, Planes::Size(kJointBlock, pitch), parts);
  const Scratch<float> panels(dx, Planes::Size(kJointBlock, kPanel), parts);
  const Scratch<float> sums(dx, u.Size(), parts);
  const Scratch<float> weights(dx, dweight.Size(), shares);
  const size_t units = DivideUp(in.tiling.count(), kTileRows);
  team.Deal(shares, parts, [&](size_t thread, size_t index) {
    const Part share = Part::Of(units, shares, index);
    const size_t end = std::min(share.end * kTileRows, in.tiling.count());
    const size_t step = EvenBlock(end - share.begin * kTileRows, kJointBlock, kTileRows);
    const Planes dy(errors[thread], kJointBlock, pitch);
    const Planes spare(panels[thread], kJointBlock, kPanel);
    const auto sum = [&](size_t panel) {
      return Planes(sums[thread] + panel * filters.PanelSize(), rows, kPanel);
    };
    const auto width = [&](size_t panel) { return std::min(kPanel, g.channels - panel * kPanel); };
    std::fill_n(sums[thread], u.Size(), 0);
    for (size_t first = share.begin * kTileRows; first < end; first += step) {
      const size_t count = std::min(step, end - first);
      TransformTiles<Input>(in.errors, in.tiling, first, count, dy);
      for (size_t panel = 0; panel < filters.panels(); ++panel) {
        FinishPanel(dy, first, count, In<float>(u) + panel * filters.PanelSize(), rows, panel,
                    spare, target);
        TransformTiles<OutputGradient>(in.images.Channels(panel * kPanel, width(panel)), in.tiling,
                                       first, count, spare);
        MultiplyPlanes<true, true>(dy.values, dy.width, dy.stride, spare.values, spare.stride,
                                   sum(panel), rows, width(panel), count);
      }
    }
    for (size_t panel = 0; panel < filters.panels(); ++panel) {
      WriteFilters(sum(panel), rows, width(panel), false, weights[index] + panel * kPanel,
                   g.channels);
    }
  });
  SumShares(team, weights, shares, dweight);
}

}  // namespace
}  // namespace winograd

void WinogradConvolution::WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const {
  winograd::SumByBlocks(team, g, {g, x, dy}, dweight);
}

void WinogradConvolution::Gradients(const Tensor& x, const Tensor& dy, const Tensor& weight,
                                    Tensor& dx, Tensor& dweight) const {
  const winograd::Filters filters = {g.out_channels, g.channels, true};
  const winograd::Operands operands(g, x, dy);
  if (filters.FitCache() && operands.tiling.count() >= winograd::kJointBlock * team.threads()) {
    return winograd::SumWithInputGradient(team, g, operands, filters, weight, dx, dweight);
  }
  winograd::SumByBlocks(team, g, operands, dweight);
  InputGradient(dy, weight, dx);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
