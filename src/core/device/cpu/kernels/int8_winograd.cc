// Winograd's F(2×2, 3×3) in integers, for processors without VNNI. They multiply int16s as fast as
// bytes, and this takes 16 multiplications where the direct sum takes 36.
//
// With d a 4×4 tile of bytes and g a filter, 4·y = Aᵀ·[(G·g·Gᵀ) ∘ (Bᵀ·d·B)]·A, where
//
//          | 1  0 −1  0 |         | 2  0  0 |
//     Bᵀ = | 0  1  1  0 |     G = | 1  1  1 |     Aᵀ = | 1  1  1  0 |
//          | 0 −1  1  0 |         | 1 −1  1 |          | 0  1 −1 −1 |
//          | 0  1  0 −1 |         | 0  0  2 |
//
// Both factors fit int16 and nothing is rounded, so it gives the very sums of the direct way.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/int8_winograd.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/int8_convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kPlanes = 16;
constexpr size_t kBlock = 2 * kWordRowUnit;  // Tiles.

// A panel has a row of each filter's sum, and then for each plane a row for each pair of channels.
size_t PanelSize(const Geometry& g) {
  return (1 + kPlanes * DivideUp(g.channels, 2)) * kWordColumns;
}

Tensor TransformFilters(const Team& team, const Geometry& g, const Tensor& weight) {
  RequireExactProducts(weight);  // As everywhere else.
  Tensor packed({DivideUp(g.out_channels, kWordColumns), PanelSize(g)}, weight.device(), kInt);
  const auto times_g = [](int a, int b, int c) {
    return std::array{2 * a, a + b + c, a - b + c, 2 * c};
  };
  team.For(packed.shape(0), PanelSize(g), [&, all = Out<int32_t>(packed)](Part part) {
    for (size_t panel = part.begin; panel < part.end; ++panel) {
      const size_t width = std::min(kWordColumns, g.out_channels - panel * kWordColumns);
      int32_t* sums = all + panel * PanelSize(g);
      for (size_t i = 0; i < g.channels * width; ++i) {
        const size_t c = i / width;
        const int8_t* taps =
            In<int8_t>(weight) + (panel * kWordColumns + i % width) * 9 * g.channels + c;
        std::array<std::array<int, 4>, 3> rows;
        for (size_t r = 0; r < 3; ++r, taps += 3 * g.channels) {
          rows[r] = times_g(taps[0], taps[g.channels], taps[2 * g.channels]);
          sums[i % width] += rows[r][1];
        }
        for (size_t plane = 0; plane < kPlanes; ++plane) {
          const auto value = static_cast<int16_t>(
              times_g(rows[0][plane % 4], rows[1][plane % 4], rows[2][plane % 4])[plane / 4]);
          int32_t* word =
              sums + (1 + plane * DivideUp(g.channels, 2) + c / 2) * kWordColumns + i % width;
          std::memcpy(reinterpret_cast<char*>(word) + c % 2 * sizeof value, &value, sizeof value);
        }
      }
    }
  });
  return packed;
}

// Bᵀ·d·B of the tile at `corner`, for all channels. Its planes lie `plane_stride` apart.
HWY_NOINLINE HWY_FLATTEN void TransformTile(const uint8_t* corner, size_t channels, size_t line,
                                            int16_t* to, size_t plane_stride) {
  const hn::ScalableTag<int16_t> tag;
  using Shorts = hn::Vec<decltype(tag)>;
  const auto times_b = [](const auto& d, const auto& put) {
    put(0, hn::Sub(d(0), d(2)));
    put(1, hn::Add(d(1), d(2)));
    put(2, hn::Sub(d(2), d(1)));
    put(3, hn::Sub(d(1), d(3)));
  };
  for (size_t c = 0; c < channels; c += kLanes<int16_t>) {
    Shorts rows[4][4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      times_b(
          [&](size_t j) {
            return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<uint8_t, decltype(tag)>(),
                                                corner + i * line + j * channels + c));
          },
          [&](size_t j, Shorts value) { rows[i][j] = value; });
    }
#pragma GCC unroll 4
    for (size_t j = 0; j < 4; ++j) {
      times_b([&](size_t i) { return rows[i][j]; },
              [&](size_t i, Shorts value) {
                hn::StoreU(value, tag, to + (4 * i + j) * plane_stride + c);
              });
    }
  }
}

// From one plane of a block's products to the next: an odd number of cache lines.
constexpr size_t kProductStride = kBlock * kWordColumns + 16;
// From the upper row of a block's pixels to the lower.
constexpr size_t kRowStride = 2 * kBlock * kWordColumns;

HWY_NOINLINE HWY_FLATTEN void TransformBack(const int32_t* products, size_t tiles, size_t width,
                                            const int32_t* filter_sums, int32_t zero,
                                            int32_t* sums) {
  const auto times_a = [](const auto& m, const auto& put) {
    put(0, hn::Add(hn::Add(m(0), m(1)), m(2)));
    put(1, hn::Sub(hn::Sub(m(1), m(2)), m(3)));
  };
  for (size_t c = 0; c < width; c += kWords) {
    const Words start = hn::Mul(LoadWords(filter_sums + c), hn::Set(WordTag(), -zero));
    for (size_t tile = 0; tile < tiles; ++tile) {
      Words rows[4][2];
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        times_a(
            [&](size_t j) {
              return LoadWords(products + (4 * i + j) * kProductStride + tile * kWordColumns + c);
            },
            [&](size_t j, Words value) { rows[i][j] = value; });
      }
#pragma GCC unroll 2
      for (size_t j = 0; j < 2; ++j) {
        times_a([&](size_t i) { return rows[i][j]; },
                [&](size_t i, Words value) {
                  hn::StoreU(hn::Add(hn::ShiftRight<2>(value), start), WordTag(),
                             sums + i * kRowStride + (2 * tile + j) * kWordColumns + c);
                });
      }
    }
  }
}

}  // namespace

bool SuitsInt8Winograd(const Geometry& g) {
  // Four times the sum must fit an int32.
  return IsPlain3x3(g) && g.channels >= 16 && size_t{4} * 9 * g.channels <= kMaxInt8Depth &&
         g.batch * g.out_height * g.out_width >= 32 && std::min(g.out_height, g.out_width) > 1;
}

void ConvolveInt8Winograd(const Team& team, const Geometry& g, const Tensor& x, ByteScale input,
                          const FilterBank& filters, const Int8Finish& finish) {
  const size_t down = DivideUp(g.out_height, 2);
  const size_t across = DivideUp(g.out_width, 2);
  const Frame frame = {g.pad_h, g.pad_w, 2 * down + 2, 2 * across + 2};
  const size_t line = frame.width * g.channels;
  const Tensor images = PaddedBytes(team, g, x, input, frame);
  const Tensor packed = filters.As(FilterBank::kInt8Winograd, [&](const Tensor& weight) {
    return TransformFilters(team, g, weight);
  });

  const size_t tiles = g.batch * down * across;
  const size_t block = EvenBlock(tiles, kBlock, 4);
  const size_t blocks = DivideUp(tiles, block);
  const size_t panels = packed.shape(0);
  const size_t words = DivideUp(g.channels, 2);
  const size_t parts = team.Parts(blocks * panels, block * kPlanes * words);
  // Each slice of the panels transforms its block anew.
  const size_t slices = blocks >= 4 * parts ? 1 : std::min(panels, parts);
  const size_t pitch = RoundUp(g.channels, 32);
  const size_t plane_stride = RoundUp(block, kWordRowUnit) * pitch + 32;
  const Scratch<int16_t> transformed(x, kPlanes * plane_stride, parts);
  const Scratch<int32_t> scratch(x, kPlanes * kProductStride + 2 * kRowStride, parts);
  constexpr std::array<int32_t, kWordColumns> kZeros = {};
  team.Deal(slices * blocks, parts, [&](size_t thread, size_t item) {
    const size_t first = item % blocks * block;
    const size_t count = std::min(block, tiles - first);
    std::array<const uint8_t*, kBlock> rows;
    rows.fill(reinterpret_cast<const uint8_t*>(transformed[thread]));
    Pixel tile(first, down, across);
    for (size_t i = 0; i < count; ++i, tile.Advance()) {
      int16_t* row = transformed[thread] + i * pitch;
      TransformTile(In<uint8_t>(images) + (tile.image * frame.height + 2 * tile.row) * line +
                        2 * tile.column * g.channels,
                    g.channels, line, row, plane_stride);
      rows[i] = reinterpret_cast<const uint8_t*>(row);
    }
    int32_t* const products = scratch[thread];
    int32_t* const sums = products + kPlanes * kProductStride;
    const Part slice = Part::Of(panels, slices, item / blocks);
    for (size_t i = slice.begin; i < slice.end; ++i) {
      const int32_t* panel = In<int32_t>(packed) + i * PanelSize(g);
      const size_t width = std::min(kWordColumns, g.out_channels - i * kWordColumns);
      for (size_t plane = 0; plane < kPlanes; ++plane) {
        const size_t offset = plane * plane_stride * sizeof(int16_t);
        WordProduct{
            {&offset, 1}, words, panel + (1 + plane * words) * kWordColumns, kZeros.data(), false}
            .Run<Word::kShorts>(rows.data(), count, width, products + plane * kProductStride);
      }
      TransformBack(products, count, width, panel, input.zero, sums);
      // Tiles that lie side by side make two runs of pixels.
      for (size_t done = 0; done < count;) {
        const Pixel start(first + done, down, across);
        const size_t length = std::min(count - done, across - start.column);
        for (size_t row = 2 * start.row; row < std::min(2 * start.row + 2, g.out_height); ++row) {
          finish(sums + row % 2 * kRowStride + 2 * done * kWordColumns, kWordColumns,
                 (start.image * g.out_height + row) * g.out_width + 2 * start.column,
                 std::min(2 * length, g.out_width - 2 * start.column), i * kWordColumns, width);
        }
        done += length;
      }
    }
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
