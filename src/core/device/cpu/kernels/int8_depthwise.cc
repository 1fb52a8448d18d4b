// The int8 depthwise convolution. For a row of the result, the bytes that lie above one another in
// its windows are first interleaved into words. One step then takes a whole column of a filter,
// with vectors along the channels.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/int8_depthwise.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/int8_convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// The channels that are taken at once: a cache line of each pixel.
constexpr size_t kSlice = 64;

using FourRows = std::array<const uint8_t*, 4>;

// For each of `pixels`, `width` words of the four rows' bytes.
HWY_NOINLINE void InterleaveRows(FourRows rows, size_t pixels, size_t pixel_stride, size_t width,
                                 int32_t* words) {
  for (size_t first = 0; pixels > 0; --pixels, first += pixel_stride, words += kSlice) {
    auto* to = reinterpret_cast<uint8_t*>(words);
    size_t c = 0;
#if HWY_TARGET != HWY_SCALAR
    const auto by_vectors = [&](auto tag) {
      for (; c + hn::MaxLanes(tag) <= width; c += hn::MaxLanes(tag)) {
        const auto row = [&](size_t i) { return hn::LoadU(tag, rows[i] + first + c); };
        hn::StoreInterleaved4(row(0), row(1), row(2), row(3), tag, to + 4 * c);
      }
    };
    by_vectors(hn::CappedTag<uint8_t, 32>());
    by_vectors(hn::CappedTag<uint8_t, 8>());
#endif
    for (; c < width; ++c) {
      for (size_t i = 0; i < 4; ++i) to[4 * c + i] = rows[i][first + c];
    }
  }
}

// The words of a filter, each of which meets the word at an offset from the window's corner.
struct Columns {
  std::span<const size_t> offsets;
  size_t pixels, pixel_step;
  int32_t zero;
};

// `weights` is a slice's [1 + offsets][kSlice], whose first row holds each filter's sum. With
// kCount columns they stay in registers; 0 stands for any number.
template <bool kVnni, size_t kCount>
HWY_NOINLINE void SumColumns(const Columns p, const int32_t* __restrict words,
                             const int32_t* __restrict weights, size_t width,
                             int32_t* __restrict sums) {
  for (size_t c = 0; c < width; c += kWords) {
    const Words start = hn::Mul(LoadWords(weights + c), hn::Set(WordTag(), kByteOffset - p.zero));
    Words held[kCount + 1];
    size_t offsets[kCount + 1];
    for (size_t k = 0; k != kCount; ++k) {
      held[k] = LoadWords(weights + (k + 1) * kSlice + c);
      offsets[k] = p.offsets[k];
    }
    const int32_t* corner = words + c;
#pragma GCC unroll 2
    for (size_t i = 0; i < p.pixels; ++i, corner += p.pixel_step) {
      Words sum = start;
      for (size_t k = 0; k < (kCount > 0 ? kCount : p.offsets.size()); ++k) {
        sum = AddWordProducts<Word::kBytes, kVnni>(
            LoadWords(corner + (kCount > 0 ? offsets[k] : p.offsets[k])),
            kCount > 0 ? held[k] : LoadWords(weights + (k + 1) * kSlice + c), sum);
      }
      hn::StoreU(sum, WordTag(), sums + i * kSlice + c);
    }
  }
}

Tensor PackColumns(const Geometry& g, const Tensor& weight) {
  RequireExactProducts(weight);
  const size_t words = 1 + DivideUp(g.kernel_h, 4) * g.kernel_w;
  Tensor packed({DivideUp(g.channels, kSlice), words, kSlice}, weight.device(), kInt);
  auto* const all = Out<int32_t>(packed);
  const auto* from = In<int8_t>(weight);
  for (size_t c = 0; c < g.channels; ++c) {
    int32_t* sum = all + c / kSlice * words * kSlice + c % kSlice;
    for (size_t i = 0; i < g.kernel_h; ++i) {
      for (size_t j = 0; j < g.kernel_w; ++j, ++from) {
        reinterpret_cast<int8_t*>(sum + (1 + i / 4 * g.kernel_w + j) * kSlice)[i % 4] = *from;
        *sum += *from;
      }
    }
  }
  return packed;
}

}  // namespace

void ConvolveDepthwiseInt8(const Team& team, bool vnni, const Geometry& g, const Tensor& x,
                           uint8_t zero, const FilterBank& filters, const Int8Finish& finish) {
  const Tensor packed = filters.As(FilterBank::kInt8Columns,
                                   [&](const Tensor& weight) { return PackColumns(g, weight); });
  const size_t stacks = DivideUp(g.kernel_h, 4);  // Of four rows each.
  const size_t stack_size = (g.width + 2 * g.pad_w) * kSlice;
  std::vector<size_t> offsets;
  for (size_t stack = 0; stack < stacks; ++stack) {
    for (size_t j = 0; j < g.kernel_w; ++j)
      offsets.push_back(stack * stack_size + j * g.dilation_w * kSlice);
  }
  const Columns columns = {offsets, g.out_width, g.stride_w * kSlice, zero};
  decltype(&SumColumns<false, 0>) sum_columns = nullptr;
  WithVnni(vnni, [&]<bool kVnni>() {
    sum_columns = offsets.size() == 3 ? SumColumns<kVnni, 3> : SumColumns<kVnni, 0>;
  });

  const size_t line = g.width * g.channels;
  const size_t lines = g.batch * g.out_height;
  const std::vector<uint8_t> padding(line, zero);
  const size_t parts = team.Parts(lines, g.out_width * g.channels);
  const size_t bands = std::min(lines, 8 * parts);
  const Scratch<int32_t> scratch(x, stacks * stack_size + g.out_width * kSlice, parts);
  team.Deal(bands, parts, [&](size_t thread, size_t item) {
    int32_t* const words = scratch[thread];
    int32_t* const sums = words + stacks * stack_size;
    std::memset(words, zero, stacks * stack_size * sizeof(int32_t));
    const Part band = Part::Of(lines, bands, item);
    for (size_t index = band.begin; index < band.end; ++index) {
      const uint8_t* image = In<uint8_t>(x) + index / g.out_height * g.height * line;
      const size_t top = index % g.out_height * g.stride_h - g.pad_h;  // It may wrap round.
      for (size_t c = 0; c < g.channels; c += kSlice) {
        const size_t width = std::min(kSlice, g.channels - c);
        for (size_t stack = 0; stack < stacks; ++stack) {
          FourRows rows;
          for (size_t i = 0; i < 4; ++i) {
            const size_t row = top + std::min(4 * stack + i, g.kernel_h - 1) * g.dilation_h;
            rows[i] = (row < g.height ? image + row * line : padding.data()) + c;
          }
          InterleaveRows(rows, g.width, g.channels, width,
                         words + stack * stack_size + g.pad_w * kSlice);
        }
        sum_columns(columns, words, In<int32_t>(packed) + c * packed.shape(1), width, sums);
        finish(sums, kSlice, index * g.out_width, g.out_width, c, width);
      }
    }
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
