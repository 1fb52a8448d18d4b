// The depthwise kernels for filters of three columns, which most nets have. A filter stays in
// registers while it slides along a stretch of a row, and each value of the source is loaded once.
#if defined(SINGA_DEPTHWISE_SLIDE_INL_H) == \
    defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_DEPTHWISE_SLIDE_INL_H
#undef SINGA_DEPTHWISE_SLIDE_INL_H
#else
#define SINGA_DEPTHWISE_SLIDE_INL_H
#endif

#include "core/device/cpu/kernels/depthwise_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE::depthwise {

/// `count` pixels from p on, for the vector of n channels from c on. The row has kLines lines.
template <size_t kStride, size_t kLines>
struct Slide {
  using V = Vec<float>;

  /// As Strip's.
  HWY_INLINE HWY_FLATTEN void Filter(const float* weights, const Finish<float>& finish, float* out,
                                     size_t start) const {
    V taps[kLines][3];
    ForTaps([&](size_t line, size_t t, size_t at) { taps[line][t] = Load(weights + at, n); });
    const size_t step = row.across.step * row.channels;
    const size_t below = row.across.count * step;
    finish.Into(out, [&](auto store) __attribute__((always_inline)) {
      size_t at = start + row.across.first * row.channels + p * step + c;
      Walk([](size_t /*pixel*/) { return V(0); },
           [&](V& sum, size_t line, size_t t, V x) { sum = MulAdd(taps[line][t], x, sum); },
           [&](V sum) {
             Prefetch(out, at + below);
             store(sum, std::exchange(at, at + step), c, n);
           });
    });
  }

  HWY_INLINE HWY_FLATTEN void AddGradient(const float* dy, float* dweight) const {
    V sums[kLines][3];
    ForTaps([&](size_t line, size_t t, size_t at) { sums[line][t] = Load(dweight + at); });
    Walk(
        [&, slopes = dy + p * row.channels + c](size_t i) {
          Prefetch(slopes, (i + row.across.count) * row.channels);
          return Load(slopes + i * row.channels, n);
        },
        [&](V slope, size_t line, size_t t, V x) {
          sums[line][t] = MulAdd(slope, x, sums[line][t]);
        },
        [](V /*slope*/) {});
    ForTaps([&](size_t line, size_t t, size_t at) { Store(sums[line][t], dweight + at); });
  }

  template <class Visitor>
  HWY_INLINE HWY_FLATTEN void ForTaps(Visitor visit) const {
    Unroll<kLines * 3>([&](size_t i) {
      visit(i / 3, i % 3, row.weight + i / 3 * row.weight_step + i % 3 * row.tap_step + c);
    });
  }

  /// Each pixel has a vector that begin(pixel) gives. meet(that, line, tap, value) is called
  /// wherever the pixel's window meets the source, and then end(that).
  template <class Begin, class Meet, class End>
  HWY_INLINE HWY_FLATTEN void Walk(Begin begin, Meet meet, End end) const {
    size_t column = row.across.origin + p * kStride;
    size_t at = row.first_line + column * row.channels + c;
    const size_t ahead = row.next_line - row.first_line;
    // The next column is the last tap of one pixel, the middle of one and the first of one. Any of
    // them may be missing.
    const auto take = [&](V* last, V* middle, V* first) __attribute__((always_inline)) {
      if (HWY_LIKELY(column < row.across.source_size)) {
        Unroll<kStride>([&](size_t i) { Prefetch(row.source, at + ahead + i * row.line_step); });
#pragma GCC unroll 3
        for (size_t line = 0; line < kLines; ++line) {
          const V x = Load(row.source + (at + line * row.line_step), n);
          if (last != nullptr) meet(*last, line, 2, x);
          if (middle != nullptr) meet(*middle, line, 1, x);
          if (first != nullptr) meet(*first, line, 0, x);
        }
      }
      ++column;
      at += row.channels;
    };
    V oldest = begin(0);
    take(nullptr, nullptr, &oldest);
    if (kStride == 1 && count > 1) {
      V older = begin(1);
      take(nullptr, &oldest, &older);
      for (size_t i = 2; i < count; ++i) {
        V newest = begin(i);
        take(&oldest, &older, &newest);
        end(std::exchange(oldest, std::exchange(older, newest)));
      }
      take(&oldest, &older, nullptr);
      end(std::exchange(oldest, older));
    } else {
      take(nullptr, &oldest, nullptr);
      for (size_t i = 1; i < count; ++i) {
        V newest = begin(i);
        take(&oldest, nullptr, &newest);
        end(std::exchange(oldest, newest));
        take(nullptr, &oldest, nullptr);
      }
    }
    take(&oldest, nullptr, nullptr);
    end(oldest);
  }

  const Row& row;
  size_t p, count, c, n;
};

template <size_t kStride, size_t kLines, class Visitor>
HWY_NOINLINE HWY_FLATTEN void ForSlidesOf(const Row row, const Visitor visit) {
  // A stretch's cache lines wait in the first-level cache for the next vector of channels.
  const size_t stretch = EvenBlock(row.across.count, 16 / kStride, 1);
  for (size_t p = 0; p < row.across.count; p += stretch) {
    ForVectors<float>(row.slice.end - row.slice.begin, [&](size_t c, size_t n) {
      visit(Slide<kStride, kLines>{row, p, std::min(stretch, row.across.count - p),
                                   row.slice.begin + c, n});
    });
  }
}

/// Calls visit(piece) for the slides or strips that cover a row.
template <class Visitor>
void ForPieces(const Row& row, const Visitor& visit) {
  const auto is = [&across = row.across](size_t taps, size_t stride) {
    return across.taps == taps && across.stride == stride && across.spacing == 1;
  };
  if (is(3, 1) && row.lines == 3) return ForSlidesOf<1, 3>(row, visit);
  if (is(3, 1) && row.lines == 2) return ForSlidesOf<1, 2>(row, visit);
  if (is(3, 2) && row.lines == 3) return ForSlidesOf<2, 3>(row, visit);
  if (is(3, 2) && row.lines == 2) return ForSlidesOf<2, 2>(row, visit);
  if (row.across.taps == 5 && row.across.stride == row.across.spacing)
    return ForStripsOf<5, 1>(row, visit);
  if (is(5, 2)) return ForStripsOf<5, 2>(row, visit);
  if (is(7, 1)) return ForStripsOf<7, 1>(row, visit);
  ForStripsOf<1, 1>(row, visit);
}

}  // namespace singa::cpu::HWY_NAMESPACE::depthwise
HWY_AFTER_NAMESPACE();

#endif
