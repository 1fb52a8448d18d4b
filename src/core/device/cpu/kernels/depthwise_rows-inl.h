// The depthwise convolution's kernels, each for one row of pixels. They take a strip of a few
// pixels through all its channels, so a value that is loaded serves every tap of a filter's row.
// Padding is skipped, not multiplied.
#if defined(SINGA_DEPTHWISE_ROWS_INL_H) == \
    defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_DEPTHWISE_ROWS_INL_H
#undef SINGA_DEPTHWISE_ROWS_INL_H
#else
#define SINGA_DEPTHWISE_ROWS_INL_H
#endif

#include "core/device/cpu/kernels/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE::depthwise {

inline constexpr size_t kLine = 64 / sizeof(float);

/// From tap to tap in weights laid out as [tap][channel]. An odd number of cache lines spreads a
/// filter over the cache's sets.
inline size_t TapPitch(size_t channels) { return (DivideUp(channels, kLine) | 1) * kLine; }

/// Calls visit(i) for i < kCount with no loop left, so that arrays can be registers.
template <size_t kCount, class Visitor>
HWY_INLINE HWY_FLATTEN void Unroll(Visitor visit) {
#pragma GCC unroll 32
  for (size_t i = 0; i < kCount; ++i) visit(i);
}

/// Along one axis, for p < count and t < taps:
///   result[first + p·step] += weight[tap + t·tap_step] · source[origin + p·stride + t·spacing].
/// Negative numbers wrap round, so padding is whatever is not below `source_size`.
struct Sweep {
  size_t first, step, count;
  size_t tap, tap_step, taps;
  size_t origin, stride, spacing, source_size;
};

/// Row number p of the sweep `down`, for the channels `slice`, and the source's lines that it
/// reads.
struct Row {
  Row(const Geometry& g, const float* images, size_t image, const Sweep& down, size_t p,
      const Sweep& columns, Part part)
      : across(columns), slice(part), channels(g.channels), source(images) {
    const size_t length = across.source_size * channels;
    const size_t top = down.origin + p * down.stride;
    line_step = down.spacing * length;
    tap_step = across.tap_step * TapPitch(channels);
    weight_step = down.tap_step * g.kernel_w * TapPitch(channels);
    for (size_t t = down.taps; t-- > 0;) {
      const size_t line = top + t * down.spacing;
      if (line >= down.source_size) continue;
      first_line = (image * down.source_size + line) * length;
      weight = ((down.tap + t * down.tap_step) * g.kernel_w + across.tap) * TapPitch(channels);
      ++lines;
    }
    next_line = (image * down.source_size + top + (down.taps - 1) * down.spacing + 1) * length;
    if (slice.end - slice.begin == channels && down.stride * across.stride <= 4)
      pace = down.stride * across.stride;
  }

  Sweep across;
  Part slice;
  size_t channels;
  const float* source;
  size_t lines = 0, first_line = 0, line_step;  ///< Those that are not padding.
  size_t weight = 0, weight_step, tap_step;  ///< The first tap, and on to the next line's or tap.
  size_t next_line;                          ///< Where the source is new to the next row.
  size_t pace = 0;  ///< The source's pixels for each of the row's, or 0 to fetch nothing ahead.
};

/// kPixels pixels from p on, by kVectors vectors from channel c on, of which a lone one may have
/// only n lanes. A filter's row is taken kTaps taps at a time; single taps suit any stride.
template <size_t kTaps, size_t kStride, size_t kPixels, size_t kVectors>
struct Strip {
  using V = Vec<float>;

  /// Computes it, in the row that starts at out[start].
  HWY_INLINE HWY_FLATTEN void Filter(const float* weights, const Finish<float>& finish, float* out,
                                     size_t start) const {
    const size_t step = row.across.step * row.channels;
    V sums[kPixels][kVectors];
    ForEach([&](size_t i, size_t v, size_t /*lane*/) { sums[i][v] = V(0); });
    // Each of the sweeps that share a row fetches a stretch of the next.
    if (row.pace > 0)
      Fetch(out, start + row.across.count * (step + row.across.first * row.channels), 1);
    ForRuns([&](size_t v, size_t weight, auto meet) {
      V taps[kTaps];
      Unroll<kTaps>([&](size_t t) { taps[t] = Load(weights + (weight + t * row.tap_step), n); });
      meet([&](size_t i, size_t t, V x) { sums[i][v] = MulAdd(taps[t], x, sums[i][v]); });
    });
    finish.Into(out, [&, at = start + row.across.first * row.channels + p * step + c](auto store) {
      ForEach([&](size_t i, size_t v, size_t lane) {
        if (Has(i)) store(sums[i][v], at + i * step + lane, c + lane, n);
      });
    });
  }

  /// Adds what it gives to the weight's gradient. `dy` is the row's.
  HWY_INLINE HWY_FLATTEN void AddGradient(const float* dy, float* dweight) const {
    if (row.pace > 0) Fetch(dy, row.across.count * row.channels, 1);
    V slopes[kPixels][kVectors];
    ForEach([&](size_t i, size_t v, size_t lane) {
      slopes[i][v] = Has(i) ? Load(dy + (p + i) * row.channels + c + lane, n) : V(0);
    });
    ForRuns([&](size_t v, size_t weight, auto meet) {
      V sums[kTaps];
      Unroll<kTaps>([&](size_t t) { sums[t] = Load(dweight + weight + t * row.tap_step); });
      meet([&](size_t i, size_t t, V x) {
        if (Has(i)) sums[t] = MulAdd(slopes[i][v], x, sums[t]);
      });
      Unroll<kTaps>([&](size_t t) { Store(sums[t], dweight + weight + t * row.tap_step); });
    });
  }

  /// Calls visit(vector, weight, meet) for each run of kTaps taps. `weight` is the first one's
  /// place, and meet(add) calls add(pixel, tap, value) wherever one of them meets the source.
  template <class Visitor>
  HWY_INLINE HWY_FLATTEN void ForRuns(Visitor visit) const {
    Fetch(row.source, row.next_line, row.pace);
    const size_t gap = kTaps == 1 ? row.across.stride : row.across.spacing;
    for (size_t line = 0; line < row.lines; ++line) {
      for (size_t run = 0; run < (kTaps == 1 ? row.across.taps : 1); ++run) {
        const size_t left = row.across.origin + p * row.across.stride + run * row.across.spacing;
        const size_t at = row.first_line + line * row.line_step + left * row.channels + c;
        const size_t weight = row.weight + line * row.weight_step + run * row.tap_step + c;
        Unroll<kVectors>([&](size_t v) {
          visit(v, weight + v * kLanes<float>, [&](auto add) {
            Unroll<(kPixels - 1) * kStride + kTaps>([&](size_t k) {
              if (!inner && left + k * gap >= row.across.source_size) return;
              const V value =
                  Load(row.source + (at + k * gap * row.channels) + v * kLanes<float>, n);

#pragma GCC unroll 8
              for (size_t i = 0; i < kPixels; ++i) {
                if (k - i * kStride < kTaps) add(i, k - i * kStride, value);
              }
            });
          });
        });
      }
    }
  }

  /// Strips hop about too much for the processor to guess what is next. So each asks for its part
  /// of what the next row will need, which lies at data[start], in the order of memory.
  HWY_INLINE void Fetch(const float* data, size_t start, size_t pace) const {
    constexpr size_t kSize = kPixels * kVectors * kLanes<float>;
    size_t from = start + (p * row.channels + c * kPixels) * pace;
    for (size_t i = 0; i < pace; ++i, from += kSize) {
      for (size_t j = 0; j < kSize; j += kLine) Prefetch<3>(data, from + j);
    }
  }

  /// Calls visit(pixel, vector, its first lane).
  template <class Visitor>
  static HWY_INLINE HWY_FLATTEN void ForEach(Visitor visit) {
    Unroll<kPixels * kVectors>(
        [&](size_t i) { visit(i / kVectors, i % kVectors, i % kVectors * kLanes<float>); });
  }

  HWY_INLINE bool Has(size_t pixel) const { return inner || p + pixel < row.across.count; }

  const Row& row;
  size_t p, c, n;
  bool inner;  ///< It is whole and meets no padding.
};

template <size_t kTaps, size_t kStride, class Visitor>
HWY_NOINLINE HWY_FLATTEN void ForStripsOf(const Row row, const Visitor visit) {
  // Pixels that lie a power of two apart push each other out of the cache, so a strip uses up whole
  // cache lines if there are registers for that.
  constexpr size_t kVectors = kTaps == 1 && kLanes<float> < kLine ? 2 : 1;
  constexpr size_t kPixels = 8 / kVectors;
  constexpr size_t kWide = kVectors * kLanes<float>;
  using Wide = Strip<kTaps, kStride, kPixels, kVectors>;
  const Sweep& across = row.across;
  const size_t end = row.slice.end;
  for (size_t p = 0; p < across.count; p += kPixels) {
    const size_t left = across.origin + p * across.stride;
    const size_t right = left + (kPixels - 1) * across.stride + (across.taps - 1) * across.spacing;
    const bool inner = p + kPixels <= across.count && std::max(left, right) < across.source_size;
    size_t c = row.slice.begin;
    for (; inner && c + kWide <= end; c += kWide) visit(Wide{row, p, c, kWide, true});
    for (; c + kWide <= end; c += kWide) visit(Wide{row, p, c, kWide, false});
    for (; c < end; c += kLanes<float>)
      visit(Strip<kTaps, kStride, kPixels, 1>{row, p, c, end - c, false});
  }
}

}  // namespace singa::cpu::HWY_NAMESPACE::depthwise
HWY_AFTER_NAMESPACE();

#endif
