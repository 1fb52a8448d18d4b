// Winograd's convolution and its input gradient. A thread takes a block of tiles through the input
// transform, the products and the output transform while they are in its cache.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/winograd.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace winograd {

void Filters::TransformPanel(const Tensor& weight, size_t panel, float* memory) const {
  const size_t first = panel * kPanel;
  const size_t width = std::min(kPanel, columns - first);
  const Planes planes(memory, depth, kPanel);
  const float* from = In<float>(weight) + (mirrored ? 8 * columns + first : first * 9 * depth);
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

Tensor Filters::Transform(const Team& team, const Tensor& weight) const {
  Tensor planes = Tensor::Uninitialized({panels(), PanelSize()}, weight.device(), kFloat32);
  team.For(panels(), PanelSize(), [&, to = Out<float>(planes)](Part part) {
    for (size_t i = part.begin; i < part.end; ++i) TransformPanel(weight, i, to + i * PanelSize());
  });
  return planes;
}

void FinishPanel(Planes tiles, size_t first, size_t count, const float* filters, size_t depth,
                 size_t panel, Planes products, const Target& target) {
  const size_t channel = panel * kPanel;
  const size_t width = std::min(kPanel, target.channels - channel);
  MultiplyPlanes<false>(tiles.values, tiles.width, tiles.stride, filters,
                        Planes::Stride(depth, kPanel), products, count, width, depth);

  const Tiling tiling = target.tiling;
  const size_t pixel = target.channels;
  const size_t line = tiling.width * pixel;
  target.finish.Into(target.values, [=, out = target.values](auto store) {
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
              if ((i > 0 && i >= rows) || (j > 0 && j >= columns)) return;
              const size_t at = corner + i * line + j * pixel + c;
              Prefetch(out + at, 4 * line);
              store(value, at, channel + c, n);
            });
      });
    }
  });
}

namespace {

constexpr size_t kSmallBlock = 48;
constexpr size_t kLargeBlock = 132;

// `weights` are all transformed, or else each panel is made when it is needed, and large blocks of
// tiles pay for that.
void Correlate(const Team& team, Source source, const Filters& filters, const Tensor& weights,
               bool transformed, const Finish<float>& finish, Tensor& y) {
  const Target target = {
      {y.shape(0), y.shape(2), y.shape(3)}, filters.columns, Out<float>(y), finish};
  const size_t depth = filters.depth;
  const Grid grid(team, target.tiling.count(), filters.panels(), kPanel, depth);
  const size_t limit = transformed && filters.FitCache() ? kSmallBlock : kLargeBlock;
  const size_t block = EvenBlock(DivideUp(grid.tiles, grid.tile_parts), limit, kTileRows);

  const size_t padded_depth = RoundUp(depth, kLanes<float>);
  const Scratch<float> inputs(y, Planes::Size(block, padded_depth), grid.threads());
  const Scratch<float> products(y, Planes::Size(block, kPanel), grid.threads());
  const Scratch<float> made(y, transformed ? 0 : filters.PanelSize(), grid.threads());
  team.Deal(DivideUp(grid.tiles, block) * grid.panel_parts, grid.threads(),
            [&](size_t thread, size_t item) {
              const size_t first = item / grid.panel_parts * block;
              const size_t count = std::min(block, grid.tiles - first);
              const Part panels = Part::Of(grid.panels, grid.panel_parts, item % grid.panel_parts);
              const Planes v(inputs[thread], block, padded_depth);
              TransformTiles<Input>(source, target.tiling, first, count, v);
              for (size_t panel = panels.begin; panel < panels.end; ++panel) {
                if (!transformed) filters.TransformPanel(weights, panel, made[thread]);
                const float* u =
                    transformed ? In<float>(weights) + panel * filters.PanelSize() : made[thread];
                FinishPanel(v, first, count, u, depth, panel, {products[thread], block, kPanel},
                            target);
              }
            });
}

// Whether filters that are still learning are worth transforming before the tiles.
bool TransformsAhead(const Filters& filters, const Tensor& y) {
  return filters.FitCache() && Tiling{y.shape(0), y.shape(2), y.shape(3)}.count() > kLargeBlock;
}

}  // namespace
}  // namespace winograd

bool WinogradConvolution::Suits(const Geometry& g) {
  // In multiplications for a pair of channels, with what transforming a filter costs in those.
  constexpr size_t kFilterCost = 128;
  const size_t tiles = winograd::Tiling{g.batch, g.out_height, g.out_width}.count();
  const size_t direct = 9 * g.batch * g.out_height * g.out_width;
  return IsPlain3x3(g) && std::min(g.channels, g.out_channels) >= 8 &&
         4 * (winograd::kPlanes * tiles + kFilterCost) <= 3 * direct;
}

void WinogradConvolution::Forward(const Tensor& x, const FilterBank& filters,
                                  const Epilogue& epilogue, Tensor& y) const {
  const Finish<float> finish(epilogue);
  const winograd::Filters shape = {g.channels, g.out_channels, false};
  // Constant filters are kept transformed, unless reading them back would take as long as making
  // them.
  const bool ahead = filters.constant()
                         ? shape.panels() * shape.PanelSize() <= 4 * winograd::Filters::kCachedSize
                         : winograd::TransformsAhead(shape, y);
  const auto transform = [&](const Tensor& weight) {
    return shape.Transform(team, PackFilters<float>(team, g, FilterBank(weight)));
  };
  const Tensor weights =
      ahead ? filters.As(FilterBank::kWinograd, transform) : PackFilters<float>(team, g, filters);
  const Tensor zeros = winograd::ZeroRow(g, x);
  winograd::Correlate(team, winograd::Source::Of(x, g.pad_h, g.pad_w, zeros), shape, weights, ahead,
                      finish, y);
  if (!epilogue.function) return;
  team.For(y.Size(), 4, [&, out = Out<float>(y)](Part part) {
    finish.Activate(out + part.begin, part.end - part.begin, 1, 1);
  });
}

void WinogradConvolution::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  const winograd::Filters filters = {g.out_channels, g.channels, true};
  const bool ahead = winograd::TransformsAhead(filters, dx);
  const Tensor zeros = winograd::ZeroRow(g, dy);
  winograd::Correlate(team, winograd::Source::Of(dy, 2 - g.pad_h, 2 - g.pad_w, zeros), filters,
                      ahead ? filters.Transform(team, weight) : weight, ahead, Finish<float>(), dx);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
