// Batch normalisation of a matrix with a column for each channel of one or a few pixels. Threads
// take rows.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/batch_norm.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/channel_table-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Sums are taken in the tensor's type over this many rows, and in float64 beyond.
constexpr size_t kChunkRows = 500;
constexpr size_t kFetchAhead = 256;  // Values.

// How a tensor is cut into rows. With few channels a row holds several pixels, so that it is long
// enough to be worth a loop and is made of whole vectors. The last row may be short.
template <class T>
struct PixelRows {
  explicit PixelRows(const Tensor& x) : size(x.Size()), channels(x.shape(1)) {
    constexpr size_t kShortest = 8 * kLanes<T>;
    constexpr size_t kLongest = 32 * kLanes<T>;  // The tables stay in the L1 cache.
    const size_t whole = std::lcm(channels, kLanes<T>);
    width = whole <= kLongest ? RoundUp(kShortest, whole) : channels;
    count = DivideUp(size, width);
  }
  size_t Start(size_t row) const { return std::min(row * width, size); }

  size_t size, channels, width, count;
};

template <class T>
struct Pair {
  Vec<T> first, second;
};

// Sums term(element, column, count), a Pair, over rows [begin, end). The two arrays have a row's
// width, padded to whole vectors, and receive each channel's sum at their start.
template <class T, class Term>
HWY_INLINE void SumRows(PixelRows<T> rows, size_t begin, size_t end, T* first, T* second,
                        Term term) {
  const size_t width = rows.width;
  std::fill_n(first, RoundUp(width, kLanes<T>), 0);
  std::fill_n(second, RoundUp(width, kLanes<T>), 0);
  // Four rows at a time, one from each quarter: prefetchers lose track of interleaved neighbours.
  const size_t start = rows.Start(begin);
  const size_t stop = rows.Start(end);
  const size_t quarter = (stop - start) / width / 4 * width;
  const auto add = [&]<size_t kRows>(size_t at, size_t length) {
    ForVectors<T>(length, [&](size_t c, size_t n) {
      Pair<T> sums = term(at + c, c, n);
#pragma GCC unroll 4
      for (size_t i = 1; i < kRows; ++i) {
        const Pair<T> more = term(at + i * quarter + c, c, n);
        sums = {sums.first + more.first, sums.second + more.second};
      }
      Store(Load(first + c) + sums.first, first + c);
      Store(Load(second + c) + sums.second, second + c);
    });
  };
  for (size_t at = start; at < start + quarter; at += width) add.template operator()<4>(at, width);
  for (size_t at = start + 4 * quarter; at < stop; at += width) {
    add.template operator()<1>(at, std::min(width, stop - at));
  }
  for (size_t c = width; c-- > rows.channels;) {
    first[c - rows.channels] += first[c];
    second[c - rows.channels] += second[c];
  }
}

// Calls visit(element, column, count) for each vector. A thread takes the rows that it has just
// summed, in blocks from last to first, since the last are still in its cache.
template <class T, class Visitor>
void ForEachVector(const Team& team, PixelRows<T> rows, Visitor visit) {
  constexpr size_t kBlockBytes = 128 << 10;
  const size_t block = DivideUp(kBlockBytes / sizeof(T), rows.width);
  team.For(rows.count, rows.width, [=](Part part) {
    const Visitor local = visit;  // A copy, which no store can change.
    const size_t width = rows.width;
    for (size_t i = DivideUp(part.end - part.begin, block); i-- > 0;) {
      const size_t begin = part.begin + i * block;
      const size_t stop = rows.Start(std::min(part.end, begin + block));
      for (size_t at = rows.Start(begin); at < stop; at += width) {
        ForVectors<T>(std::min(width, stop - at), [&](size_t c, size_t n) { local(at + c, c, n); });
      }
    }
  });
}

}  // namespace

// One pass. Each chunk is summed around the mean so far, and the first around that of a few rows.
void VectorBackend::ChannelMoments(const Tensor& x, Moments& moments) {
  constexpr size_t kTrialRows = 32;
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const PixelRows<T> rows(x);
    const size_t channels = rows.channels;
    const size_t parts = team_.Parts(rows.count, rows.width);
    const Scratch<RunningMoments> running(x, channels, parts);
    const Scratch<T> arrays(x, RoundUp(rows.width, kLanes<T>), 3 * parts);
    team_.Split(rows.count, parts, [&, values = In<T>(x)](Part part) {
      T* shift = arrays[3 * part.index];
      T* sums = arrays[3 * part.index + 1];
      T* squares = arrays[3 * part.index + 2];
      RunningMoments* own = running[part.index];
      const auto take = [&](size_t begin, size_t length) {
        const size_t end = std::min(part.end, begin + length);
        RepeatChannels(shift, channels, rows.width);
        SumRows(rows, begin, end, sums, squares, [values, shift](size_t i, size_t c, size_t n) {
          const Vec<T> deviation = Load(values + i, n) - Load(shift + c, n);
          return Pair<T>{deviation, deviation * deviation};
        });
        const size_t pixels = (rows.Start(end) - rows.Start(begin)) / channels;
        for (size_t c = 0; c < channels; ++c) {
          if (begin == part.begin) own[c] = {};
          own[c].Combine(RunningMoments::FromSums(pixels, shift[c], sums[c], squares[c]));
          shift[c] = static_cast<T>(own[c].mean);
        }
      };
      std::copy_n(values + rows.Start(part.begin), channels, shift);
      take(part.begin, kTrialRows);
      for (size_t row = part.begin; row < part.end; row += kChunkRows) take(row, kChunkRows);
    });
    T* mean = Out<T>(moments.mean);
    T* variance = Out<T>(moments.variance);
    for (size_t c = 0; c < channels; ++c) {
      RunningMoments all = running[0][c];
      for (size_t part = 1; part < parts; ++part) all.Combine(running[part][c]);
      mean[c] = static_cast<T>(all.mean);
      variance[c] = static_cast<T>(all.m2 / all.count);
    }
  });
}

void VectorBackend::Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual,
                              Tensor& y) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const PixelRows<T> rows(x);
    const ChannelTable<T> table(norm, x, rows.width);
    ForEachVector(team_, rows,
                  [channel = table.view(), in = In<T>(x), added = In<T>(residual), out = Out<T>(y)](
                      size_t i, size_t c, size_t n) {
                    Prefetch(in + i, kFetchAhead);
                    Prefetch(out + i, kFetchAhead);
                    Vec<T> value = channel[c].Output(Load(in + i, n));
                    if (added != nullptr) value = value + Load(added + i, n);
                    Store(channel.limiter.Output(value), out + i, n);
                  });
  });
}

void VectorBackend::NormalizeGradientSums(const Normalization& norm, const Tensor& x,
                                          const Tensor& dy, const Tensor& y, Tensor& masked,
                                          NormalizationSums& sums) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const PixelRows<T> rows(x);
    const size_t channels = rows.channels;
    const size_t parts = team_.Parts(rows.count, rows.width);
    const ChannelTable<T> table(norm, x, rows.width);
    const auto term = [channel = table.view(), in = In<T>(x), gradients = In<T>(dy),
                       output = In<T>(y), kept = Out<T>(masked)](size_t i, size_t c, size_t n) {
      const Vec<T> value = Load(in + i, n);
      Vec<T> g = Load(gradients + i, n);
      if (output != nullptr) {
        g = RectifyGradient(g, Load(output + i, n));
        Store(g, kept + i, n);
      } else {
        g = channel.Masked(c, value, g);
      }
      return Pair<T>{g, g * (value - channel[c].mean)};
    };
    const Scratch<double> totals(x, 2 * channels, parts);
    const Scratch<T> arrays(x, RoundUp(rows.width, kLanes<T>), 2 * parts);
    team_.Split(rows.count, parts, [&](Part part) {
      T* plain = arrays[2 * part.index];
      T* weighted = arrays[2 * part.index + 1];
      double* own = totals[part.index];
      std::fill_n(own, 2 * channels, 0);
      for (size_t row = part.begin; row < part.end; row += kChunkRows) {
        SumRows(rows, row, std::min(part.end, row + kChunkRows), plain, weighted, term);
        for (size_t c = 0; c < channels; ++c) {
          own[c] += plain[c];
          own[channels + c] += weighted[c];
        }
      }
    });
    for (size_t part = 1; part < parts; ++part) {
      for (size_t i = 0; i < 2 * channels; ++i) totals[0][i] += totals[part][i];
    }
    const T* inverse_deviation = table.view().inverse_deviation;
    T* bias = Out<T>(sums.bias);
    T* scale = Out<T>(sums.scale);
    for (size_t c = 0; c < channels; ++c) {
      bias[c] = static_cast<T>(totals[0][c]);
      scale[c] = static_cast<T>(totals[0][channels + c] * inverse_deviation[c]);
    }
  });
}

void VectorBackend::NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                      const NormalizationSums& sums, size_t count, Tensor& dx) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const PixelRows<T> rows(x);
    const ChannelTable<T> table(norm, x, rows.width, sums, count);
    ForEachVector(team_, rows,
                  [channel = table.view(), in = In<T>(x), gradients = In<T>(dy), out = Out<T>(dx)](
                      size_t i, size_t c, size_t n) {
                    Store(channel.InputGradient(c, Load(in + i, n), Load(gradients + i, n)),
                          out + i, n);
                  });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
