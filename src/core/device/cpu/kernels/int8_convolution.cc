// The int8 convolution, as a product whose rows are windows of the image. Padding is written out,
// so every window is the same runs of bytes from its corner on. A run is read in whole words, and
// what it takes too much meets weights of 0. Σ (byte − zero)·weight starts at −zero·Σ weight.
#include "core/device/cpu/kernels/targets.h"
#include "core/tensor/int8_ops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/int8_convolution.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/int8_convolution-inl.h"
#include "core/device/cpu/kernels/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Gives false if there is a NaN, for which there is no byte.
HWY_NOINLINE bool RoundToBytes(const float* from, size_t count, ByteScale scale, uint8_t* to) {
  using V = Vec<float>;
  const V gain(1 / scale.step);
  V nan(0);
  const auto byte = [&](size_t i, size_t n) {
    const V x = Load(from + i, n);
    nan = Where(IsNan(x), x, nan);
    return Clamp(Where(IsNan(x), V(0), x) * gain + V(scale.zero), V(0), V(255));
  };
  size_t i = 0;
  for (; i + 2 * kWords <= count; i += 2 * kWords)
    StoreRounded(byte(i, kWords), byte(i + kWords, kWords), to + i);
  for (; i < count; i += kWords) StoreRounded(byte(i, count - i), to + i, count - i);
  return SumOfLanes(nan) == 0;
}

// `taps` neighbours of a filter's row make one run of `bytes`.
struct Runs {
  Runs(const Geometry& g, size_t run_taps)
      : taps(run_taps),
        bytes(taps * g.channels / g.groups),
        words(DivideUp(bytes, 4)),
        count(g.kernel_h * g.kernel_w / taps),
        panel_size((1 + count * words) * kWordColumns) {}

  size_t taps, bytes, words, count;
  size_t panel_size;  // Its first row holds each filter's sum.
};

Tensor PackInt8Panels(const Team& team, const Geometry& g, const Runs& runs, const Tensor& weight) {
  RequireExactProducts(weight);
  const size_t columns = g.out_channels / g.groups;
  const size_t panels = DivideUp(columns, kWordColumns);
  Tensor packed({g.groups * panels, runs.panel_size}, weight.device(), kInt);
  team.For(g.out_channels, runs.count * runs.bytes, [&, all = Out<int32_t>(packed)](Part part) {
    for (size_t filter = part.begin; filter < part.end; ++filter) {
      const size_t j = filter % columns;
      const int8_t* from = In<int8_t>(weight) + filter * runs.count * runs.bytes;
      int32_t* to =
          all + (filter / columns * panels + j / kWordColumns) * runs.panel_size + j % kWordColumns;
      *to = std::accumulate(from, from + runs.count * runs.bytes, 0);
      for (size_t run = 0; run < runs.count; ++run, from += runs.bytes) {
        for (size_t i = 0; i < runs.bytes; i += 4)
          std::memcpy(to += kWordColumns, from + i, std::min<size_t>(4, runs.bytes - i));
      }
    }
  });
  return packed;
}

void ConvolveByWindows(const Team& team, bool vnni, const Geometry& g, const Tensor& x,
                       ByteScale input, const FilterBank& filters, const Int8Finish& finish) {
  const Runs runs(g, g.groups == 1 && g.dilation_w == 1 ? g.kernel_w : 1);
  const bool ready = x.data_type() == kUChar && g.pad_h + g.pad_w == 0 && runs.bytes % 4 == 0;
  const Frame frame = {g.pad_h, g.pad_w, g.height + 2 * g.pad_h, g.width + 2 * g.pad_w};
  const Tensor images = ready ? x : PaddedBytes(team, g, x, input, frame);
  const Tensor packed = filters.As(FilterBank::kInt8Panels, [&](const Tensor& weight) {
    return PackInt8Panels(team, g, runs, weight);
  });
  const size_t line = frame.width * g.channels;
  std::vector<size_t> offsets;
  for (size_t i = 0; i < g.kernel_h; ++i) {
    for (size_t j = 0; j < g.kernel_w; j += runs.taps)
      offsets.push_back(i * g.dilation_h * line + j * g.dilation_w * g.channels);
  }

  // A block's sums for one panel stay in the first-level cache.
  constexpr size_t kBlock = 8 * kWordRowUnit;
  const size_t columns = g.out_channels / g.groups;
  const size_t panels = DivideUp(columns, kWordColumns);
  const size_t pixels = g.batch * g.out_height * g.out_width;
  const size_t block = EvenBlock(pixels, kBlock, kWordRowUnit);
  const size_t blocks = DivideUp(pixels, block);
  const size_t parts =
      team.Parts(blocks * g.groups * panels, block * (runs.count * runs.words + 8));
  // Few pixels, as in a batch of one, are shared out by the result's channels too.
  const size_t slices = parts == 1 ? 1 : std::min(panels, DivideUp(8 * parts, blocks * g.groups));
  team.Deal(slices * g.groups * blocks, parts, [&](size_t /*thread*/, size_t item) {
    const size_t first = item % blocks * block;
    const size_t count = std::min(block, pixels - first);
    const size_t group = item / blocks % g.groups;
    const uint8_t* channels = In<uint8_t>(images) + group * (g.channels / g.groups);
    std::array<const uint8_t*, kBlock> corners;
    Pixel pixel(first, g.out_height, g.out_width);
    for (size_t i = 0; i < count; ++i, pixel.Advance()) {
      corners[i] = channels + (pixel.image * frame.height + pixel.row * g.stride_h) * line +
                   pixel.column * g.stride_w * g.channels;
    }
    std::fill(corners.begin() + count, corners.begin() + block, corners[0]);

    alignas(64) int32_t start[kWordColumns];
    alignas(64) int32_t sums[kBlock * kWordColumns];
    const Part slice = Part::Of(panels, slices, item / blocks / g.groups);
    for (size_t i = slice.begin; i < slice.end; ++i) {
      const int32_t* panel = In<int32_t>(packed) + (group * panels + i) * runs.panel_size;
      for (size_t j = 0; j < kWordColumns; ++j) start[j] = (kByteOffset - input.zero) * panel[j];
      const size_t width = std::min(kWordColumns, columns - i * kWordColumns);
      WordProduct{offsets, runs.words, panel + kWordColumns, start, vnni}.Run<Word::kBytes>(
          corners.data(), count, width, sums);
      finish(sums, kWordColumns, first, count, group * columns + i * kWordColumns, width);
    }
  });
}

HWY_NOINLINE HWY_FLATTEN void PoolRow(const Geometry g, const uint8_t* image, size_t row,
                                      uint8_t* to) {
  using Span = BasicWindowSpan<size_t>;
  const Span rows = Span::Rows(g, row);
  for (size_t i = 0; i < g.out_width; ++i, to += g.channels) {
    const Span columns = Span::Columns(g, i);
    size_t c = 0;
    const auto by_vectors = [&](auto tag) {
      for (; c + hn::MaxLanes(tag) <= g.channels; c += hn::MaxLanes(tag)) {
        auto largest = hn::Zero(tag);
        for (size_t r = rows.begin; r < rows.end; ++r) {
          for (size_t column = columns.begin; column < columns.end; ++column)
            largest =
                hn::Max(largest, hn::LoadU(tag, image + (r * g.width + column) * g.channels + c));
        }
        hn::StoreU(largest, tag, to + c);
      }
    };
    by_vectors(hn::ScalableTag<uint8_t>());
    by_vectors(hn::CappedTag<uint8_t, 8>());
    by_vectors(hn::CappedTag<uint8_t, 1>());
  }
}

}  // namespace

Tensor PaddedBytes(const Team& team, const Geometry& g, const Tensor& x, ByteScale scale,
                   Frame frame) {
  constexpr size_t kRoom = 64;
  const size_t height = frame.height;
  const size_t length = g.width * g.channels;
  const size_t margin = frame.left * g.channels;
  const size_t line = frame.width * g.channels;
  Tensor padded = Tensor::Uninitialized({g.batch * height * line + kRoom}, x.device(), kUChar);
  auto* const all = Out<uint8_t>(padded);
  std::fill_n(all + padded.Size() - kRoom, kRoom, 0);
  std::atomic<bool> numbers = true;
  team.For(g.batch * height, x.data_type() == kUChar ? line / 4 : line, [&](Part part) {
    for (size_t i = part.begin; i < part.end; ++i) {
      uint8_t* to = all + i * line;
      const size_t row = i % height - frame.top;  // It may wrap round.
      std::fill_n(to, row < g.height ? margin : line, scale.zero);
      if (row >= g.height) continue;
      const size_t first = (i / height * g.height + row) * length;
      if (x.data_type() == kUChar) {
        std::copy_n(In<uint8_t>(x) + first, length, to + margin);
      } else if (!RoundToBytes(In<float>(x) + first, length, scale, to + margin)) {
        numbers = false;
      }
      std::fill_n(to + margin + length, line - margin - length, scale.zero);
    }
  });
  Require(numbers, "its input holds NaN, for which int8 has no value");
  return padded;
}

void RequireExactProducts(const Tensor& weight) {
  Require(Max(LargestPairSums(weight)).Item() <= 128,
          "two neighbouring int8 weights add up to more than 128, which processors without VNNI "
          "would not sum exactly; quantize the float model again");
}

template <class Out, class Residual>
HWY_FLATTEN void Int8Finish::Write(const Int8Finish self, const int32_t* sums, size_t stride,
                                   size_t first, size_t count, size_t channel, size_t width) {
  using V = Vec<float>;
  constexpr bool kBytes = std::is_same_v<Out, uint8_t>;
  // Gives the function that finishes, for any pixel, `n` channels from the j-th on.
  const auto strip = [&](size_t j, size_t n) {
    return [&, j, n, scale = Load(self.scale_ + channel + j, n),
            bias = Load(self.bias_ + channel + j, n)](size_t i) {
      V y = AsFloats(LoadWords(sums + i * stride + j)) * scale + bias;
      if constexpr (!std::is_void_v<Residual>) {
        const auto* residual = static_cast<const Residual*>(self.residual_);
        y = y +
            LoadAs<float>(residual + first + i * self.channels_ + j, n) * V(self.residual_gain_);
      }
      return Clamp(y, V(self.low_), V(self.high_));
    };
  };
  Out* const out = static_cast<Out*>(self.out_) + first;
  size_t j = 0;
  if constexpr (kBytes) {
    for (; j + 2 * kWords <= width; j += 2 * kWords) {
      const auto left = strip(j, kWords);
      const auto right = strip(j + kWords, kWords);
      for (size_t i = 0; i < count; ++i)
        StoreRounded(left(i), right(i), out + i * self.channels_ + j);
    }
  }
  ForVectors<float>(width - j, [&](size_t more, size_t n) {
    const auto value = strip(j + more, n);
    for (size_t i = 0; i < count; ++i) {
      if constexpr (kBytes) {
        StoreRounded(value(i), out + i * self.channels_ + j + more, n);
      } else {
        Store(value(i), out + i * self.channels_ + j + more, n);
      }
    }
  });
}

Int8Finish::Int8Finish(const Int8Epilogue& epilogue, Tensor& y)
    : scale_(In<float>(epilogue.scale)),
      bias_(In<float>(epilogue.bias)),
      residual_(epilogue.residual.address()),
      out_(y.mutable_address()),
      channels_(y.shape(1)),
      residual_gain_(epilogue.residual_gain),
      low_(epilogue.low),
      high_(epilogue.high),
      write_(VisitAmong<float, uint8_t>(y.data_type(), [&]<class Out>(Out) {
        if (epilogue.residual.empty()) return &Write<Out, void>;
        return epilogue.residual.data_type() == kUChar ? &Write<Out, uint8_t> : &Write<Out, float>;
      })) {}

void VectorBackend::ConvolveInt8(const Geometry& g, const Tensor& x, ByteScale input,
                                 const FilterBank& filters, const Int8Epilogue& epilogue,
                                 Tensor& y) {
  const Int8Finish finish(epilogue, y);
  if (!vnni_ && SuitsInt8Winograd(g))
    return ConvolveInt8Winograd(team_, g, x, input, filters, finish);
  if (g.groups == 1 || g.groups != g.channels || g.groups != g.out_channels)
    return ConvolveByWindows(team_, vnni_, g, x, input, filters, finish);
  const Tensor bytes =
      x.data_type() == kUChar ? x : PaddedBytes(team_, g, x, input, {0, 0, g.height, g.width});
  ConvolveDepthwiseInt8(team_, vnni_, g, bytes, input.zero, filters, finish);
}

void VectorBackend::PoolBytes(const Geometry& g, const Tensor& x, Tensor& y) {
  team_.For(g.batch * g.out_height, g.out_width * g.channels,
            [&, out = Out<uint8_t>(y)](Part part) {
              for (size_t line = part.begin; line < part.end; ++line) {
                PoolRow(g, In<uint8_t>(x) + line / g.out_height * g.height * g.width * g.channels,
                        line % g.out_height, out + line * g.out_width * g.channels);
              }
            });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
