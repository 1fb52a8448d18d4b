// What both back ends compute one value at a time.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/device/conversion.h"
#include "core/device/op_types.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

/// A value's place in a sorted row: NaN is the largest, and equal values keep their order.
template <class T>
SINGA_HOST_DEVICE bool SortsBefore(T a, int64_t a_place, T b, int64_t b_place, bool descending) {
  const bool less = a < b || (a == a && b != b);
  const bool greater = b < a || (b == b && a != a);
  return less == greater ? a_place < b_place : less != descending;
}

struct RandomWords {
  uint32_t word[4];
};

/// Philox4x32-10 (Salmon et al. 2011): four random words for each counter.
SINGA_HOST_DEVICE inline RandomWords Philox(uint64_t seed, uint32_t stream, uint32_t step,
                                            uint64_t group) {
  RandomWords c = {
      {static_cast<uint32_t>(group), static_cast<uint32_t>(group >> 32), stream, step}};
  auto key0 = static_cast<uint32_t>(seed);
  auto key1 = static_cast<uint32_t>(seed >> 32);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9U, key1 += 0xBB67AE85U) {
    const uint64_t p0 = uint64_t{0xD2511F53} * c.word[0];
    const uint64_t p1 = uint64_t{0xCD9E8D57} * c.word[2];
    c = {{static_cast<uint32_t>(p1 >> 32) ^ c.word[1] ^ key0, static_cast<uint32_t>(p1),
          static_cast<uint32_t>(p0 >> 32) ^ c.word[3] ^ key1, static_cast<uint32_t>(p0)}};
  }
  return c;
}

/// Backend::Random's arguments. Elements 4g to 4g + 3 come from the counter g.
struct RandomFill {
  Distribution distribution;
  double a, b;
  uint64_t seed;
  uint32_t stream;
  const double* step;
  uint64_t first, count;

  SINGA_HOST_DEVICE size_t groups() const { return DivideUp(first % 4 + count, 4); }

  template <class T>
  SINGA_HOST_DEVICE void FillGroup(size_t i, T* out) const {
    const uint64_t group = first / 4 + i;
    const auto now = static_cast<uint32_t>(step != nullptr ? static_cast<uint64_t>(*step) : 0);
    const RandomWords words = Philox(seed, stream, now, group);
    for (int k = 0; k < 4; ++k) {
      const uint64_t index = group * 4 + k;
      if (index >= first && index - first < count) out[index - first] = Draw<T>(words, k);
    }
  }

  template <class T>
  SINGA_HOST_DEVICE T Draw(const RandomWords& words, int k) const {
    const double u = words.word[k] * 0x1p-32;
    if (distribution == Distribution::kBernoulli) return static_cast<T>(u < a ? b : 0);
    if (distribution == Distribution::kUniform) {
      const auto value = static_cast<T>(a + (b - a) * u);
      return value < static_cast<T>(b) ? value : static_cast<T>(a);  // Rounding can reach b.
    }
    // Box and Muller's transform of a pair of words.
    const double radius = sqrt(-2 * log((words.word[k & 2] + 0.5) * 0x1p-32));
    const double angle = 6.283185307179586 * words.word[k | 1] * 0x1p-32;
    return static_cast<T>(a + b * radius * (k % 2 == 0 ? cos(angle) : sin(angle)));
  }
};

/// A reduction's running result. Combining is associative, and for kArgMax also commutative.
template <ReduceOp kOp>
struct Partial {
  static constexpr bool kSums = kOp < ReduceOp::kMax;

  double value = kSums ? 0 : kOp == ReduceOp::kMin ? HUGE_VAL : -HUGE_VAL;
  size_t index = SIZE_MAX;

  SINGA_HOST_DEVICE void Take(double x, size_t at) {
    if constexpr (kOp == ReduceOp::kSumAbs) x = fabs(x);
    if constexpr (kOp == ReduceOp::kSumSquares) x *= x;
    Combine({x, at});
  }
  SINGA_HOST_DEVICE void Combine(const Partial& other) {
    if constexpr (kSums) {
      value += other.value;
    } else {
      const bool nan = value != value;
      const bool other_nan = other.value != other.value;  // NOLINT(misc-redundant-expression)
      const bool tie = nan ? other_nan : other.value == value;
      const bool better = kOp == ReduceOp::kMin ? other.value < value : other.value > value;
      if (tie ? other.index < index : better || other_nan) *this = other;
    }
  }
  template <class T>
  SINGA_HOST_DEVICE void Store(void* out, size_t at) const {
    if constexpr (kOp == ReduceOp::kArgMax) {
      static_cast<int32_t*>(out)[at] = static_cast<int32_t>(index);
    } else {
      static_cast<T*>(out)[at] = static_cast<T>(value);
    }
  }
};

/// What scores[k] adds to the label's rank: 1 if it ranks higher. After a NaN no rank is good
/// enough.
template <class T>
SINGA_HOST_DEVICE double RankShare(const T* scores, size_t k, size_t label) {
  if (scores[k] != scores[k]) return HUGE_VAL;
  return scores[k] > scores[label] || (scores[k] == scores[label] && k < label);
}

SINGA_HOST_DEVICE inline void TallyStep(double loss, double hits, double samples, double* totals) {
  if (totals[kHalted] != 0) return;
  if (!(fabs(loss) < HUGE_VAL)) {
    totals[kHalted] = 1;
    return;
  }
  totals[kLossSum] += loss;
  totals[kHitSum] += hits;
  totals[kSampleCount] += samples;
  totals[kStepCount] += 1;
}

// Pooling. `g` is a Geometry, or a kernel's copy of one in a narrower Index.

/// One axis of a pooling window.
template <class Index>
struct BasicWindowSpan {
  Index begin, end;  ///< The input positions that it covers.
  Index skipped;     ///< The padding before them.
  Index counted;     ///< Its length, less what hangs over the padding.

  SINGA_HOST_DEVICE BasicWindowSpan(Index out, Index size, Index kernel, Index stride, Index pad) {
    const Index start = out * stride;  // These two count the padding.
    const Index stop = start + kernel < size + 2 * pad ? start + kernel : size + 2 * pad;
    skipped = start < pad ? pad - start : 0;
    begin = start + skipped - pad;
    end = stop - pad < size ? stop - pad : size;
    counted = stop - start;
  }
  SINGA_HOST_DEVICE static BasicWindowSpan Rows(const auto& g, Index out) {
    return {out, g.height, g.kernel_h, g.stride_h, g.pad_h};
  }
  SINGA_HOST_DEVICE static BasicWindowSpan Columns(const auto& g, Index out) {
    return {out, g.width, g.kernel_w, g.stride_w, g.pad_w};
  }
};
using WindowSpan = BasicWindowSpan<size_t>;

/// Where an input pixel lies in an output pixel's window, counted row by row.
SINGA_HOST_DEVICE int32_t PlaceInWindow(const auto& g, auto row, auto column, auto out_row,
                                        auto out_column) {
  return static_cast<int32_t>((row + g.pad_h - out_row * g.stride_h) * g.kernel_w + column +
                              g.pad_w - out_column * g.stride_w);
}

/// The outputs, along one axis, whose windows cover an input position.
template <class Index>
struct BasicCoveringSpan {
  Index begin, end;

  SINGA_HOST_DEVICE BasicCoveringSpan(Index in, Index outputs, Index kernel, const auto& stride,
                                      Index pad)
      : begin(in + pad < kernel ? 0 : (in + pad - kernel) / stride + 1),
        end((in + pad) / stride < outputs ? (in + pad) / stride + 1 : outputs) {}
  SINGA_HOST_DEVICE static BasicCoveringSpan Rows(const auto& g, Index in) {
    return {in, g.out_height, g.kernel_h, g.stride_h, g.pad_h};
  }
  SINGA_HOST_DEVICE static BasicCoveringSpan Columns(const auto& g, Index in) {
    return {in, g.out_width, g.kernel_w, g.stride_w, g.pad_w};
  }
};
using CoveringSpan = BasicCoveringSpan<size_t>;

/// The count, mean and sum of squared deviations of some values, merged by Chan's formula.
struct RunningMoments {
  double count = 0, mean = 0, m2 = 0;

  /// From Σ(x − shift) and Σ(x − shift)². A shift near the mean keeps the difference exact.
  SINGA_HOST_DEVICE static RunningMoments FromSums(double count, double shift, double sum,
                                                   double squares) {
    const double m2 = squares - sum * (sum / count);
    return {count, shift + sum / count, m2 < 0 ? 0 : m2};
  }
  SINGA_HOST_DEVICE void Combine(const RunningMoments& other) {
    if (other.count == 0) return;
    const double share = other.count / (count + other.count);
    const double delta = other.mean - mean;
    m2 += other.m2 + delta * (count * share) * delta;
    mean += delta * share;
    count += other.count;
  }
};

}  // namespace singa
