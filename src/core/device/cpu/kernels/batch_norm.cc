// Batch normalisation of a matrix with a row for each pixel and a column for each channel. Threads
// take rows, and every pass reads memory in order.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/batch_norm.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Sums are taken in the tensor's type over this many rows, and in float64 beyond.
constexpr size_t kChunkRows = 128;

template <class T>
struct Pair {
  Vec<T> first, second;
};

// Sums term(element, channel, count), a Pair, over rows [begin, end) into two arrays, which are
// padded to whole vectors.
template <class T, class Term>
HWY_INLINE void SumRows(size_t begin, size_t end, size_t channels, T* first, T* second, Term term) {
  std::fill_n(first, RoundUp(channels, kLanes<T>), 0);
  std::fill_n(second, RoundUp(channels, kLanes<T>), 0);
  const auto add = [=]<size_t kRows>(size_t row) {
    ForVectors<T>(channels, [=](size_t c, size_t n) {
      Pair<T> sums = term(row * channels + c, c, n);
#pragma GCC unroll 4
      for (size_t i = 1; i < kRows; ++i) {
        const Pair<T> more = term((row + i) * channels + c, c, n);
        sums = {sums.first + more.first, sums.second + more.second};
      }
      Store(Load(first + c) + sums.first, first + c);
      Store(Load(second + c) + sums.second, second + c);
    });
  };
  size_t row = begin;
  for (; row + 4 <= end; row += 4) add.template operator()<4>(row);
  for (; row < end; ++row) add.template operator()<1>(row);
}

// A Normalization's values for each channel, padded to whole vectors.
template <class T>
class ChannelTable {
 public:
  /// A plain view, for kernels to hold in registers.
  struct View {
    HWY_INLINE Channel<Vec<T>> operator[](size_t c) const {
      return {Load(mean + c), Load(gain + c), Load(bias + c)};
    }
    T *mean, *gain, *bias, *inverse_deviation;
  };

  ChannelTable(const Normalization& norm, const Tensor& x)
      : memory_(x, RoundUp(x.shape(1), kLanes<T>), 4),
        view_{memory_[0], memory_[1], memory_[2], memory_[3]} {
    ForVectors<T>(x.shape(1), [&](size_t c, size_t n) {
      const auto read = [&](const Tensor& values) { return Load(In<T>(values) + c, n); };
      const Vec<T> inverse = InverseDeviation(read(norm.moments.variance), Vec<T>(norm.epsilon));
      Store(read(norm.moments.mean), view_.mean + c);
      Store(read(norm.scale) * inverse, view_.gain + c);
      Store(read(norm.bias), view_.bias + c);
      Store(inverse, view_.inverse_deviation + c);
    });
  }
  View view() const { return view_; }

 private:
  Scratch<T> memory_;
  View view_;
};

// Calls visit(element, channel, count) for each vector of x.
template <class T, class Visitor>
void ForEachVector(const Team& team, const Tensor& x, Visitor visit) {
  const size_t channels = x.shape(1);
  team.For(x.Size() / channels, channels, [=](Part part) {
    const Visitor local = visit;
    for (size_t row = part.begin; row < part.end; ++row) {
      ForVectors<T>(channels, [=](size_t c, size_t n) { local(row * channels + c, c, n); });
    }
  });
}

}  // namespace

// One pass. Each chunk is summed around the mean so far, and the first around its own.
void VectorBackend::ChannelMoments(const Tensor& x, Moments& moments) {
  const size_t channels = x.shape(1);
  const size_t parts = team_.Parts(x.Size() / channels, channels);
  const Scratch<RunningMoments> running(x, channels, parts);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const Scratch<T> arrays(x, RoundUp(channels, kLanes<T>), 3 * parts);
    team_.Split(x.Size() / channels, parts, [&, values = In<T>(x)](Part part) {
      T* shift = arrays[3 * part.index];
      T* sums = arrays[3 * part.index + 1];
      T* squares = arrays[3 * part.index + 2];
      RunningMoments* own = running[part.index];
      const auto take_chunk = [&](size_t begin) {
        const size_t end = std::min(part.end, begin + kChunkRows);
        SumRows(begin, end, channels, sums, squares, [values, shift](size_t i, size_t c, size_t n) {
          const Vec<T> deviation = Load(values + i, n) - Load(shift + c, n);
          return Pair<T>{deviation, deviation * deviation};
        });
        for (size_t c = 0; c < channels; ++c) {
          if (begin == part.begin) own[c] = {};
          own[c].Combine(RunningMoments::FromSums(end - begin, shift[c], sums[c], squares[c]));
          shift[c] = static_cast<T>(own[c].mean);
        }
      };
      std::copy_n(values + part.begin * channels, channels, shift);
      take_chunk(part.begin);
      for (size_t row = part.begin; row < part.end; row += kChunkRows) take_chunk(row);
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
    const ChannelTable<T> table(norm, x);
    ForEachVector<T>(team_, x,
                     [channel = table.view(), in = In<T>(x), added = In<T>(residual),
                      out = Out<T>(y), relu = norm.relu](size_t i, size_t c, size_t n) {
                       Vec<T> value = channel[c].Output(Load(in + i, n));
                       if (added != nullptr) value = value + Load(added + i, n);
                       Store(relu ? Rectify(value) : value, out + i, n);
                     });
  });
}

void VectorBackend::NormalizeGradientSums(const Normalization& norm, const Tensor& x,
                                          const Tensor& dy, const Tensor& y, Tensor& masked,
                                          NormalizationSums& sums) {
  const size_t channels = x.shape(1);
  const size_t parts = team_.Parts(x.Size() / channels, channels);
  const Scratch<double> totals(x, 2 * channels, parts);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const ChannelTable<T> table(norm, x);
    const auto term = [channel = table.view(), in = In<T>(x), gradients = In<T>(dy),
                       output = In<T>(y), kept = Out<T>(masked),
                       relu = norm.relu](size_t i, size_t c, size_t n) {
      const Vec<T> value = Load(in + i, n);
      Vec<T> g = Load(gradients + i, n);
      if (output != nullptr) {
        g = RectifyGradient(g, Load(output + i, n));
        Store(g, kept + i, n);
      } else if (relu) {
        g = RectifyGradient(g, channel[c].Output(value));
      }
      return Pair<T>{g, g * (value - channel[c].mean)};
    };
    const Scratch<T> arrays(x, RoundUp(channels, kLanes<T>), 2 * parts);
    team_.Split(x.Size() / channels, parts, [&](Part part) {
      T* plain = arrays[2 * part.index];
      T* weighted = arrays[2 * part.index + 1];
      double* own = totals[part.index];
      std::fill_n(own, 2 * channels, 0);
      for (size_t row = part.begin; row < part.end; row += kChunkRows) {
        SumRows(row, std::min(part.end, row + kChunkRows), channels, plain, weighted, term);
        for (size_t c = 0; c < channels; ++c) {
          own[c] += plain[c];
          own[channels + c] += weighted[c];
        }
      }
    });
    for (size_t part = 1; part < parts; ++part) {
      for (size_t i = 0; i < 2 * channels; ++i) totals[0][i] += totals[part][i];
    }
    T* bias = Out<T>(sums.bias);
    T* scale = Out<T>(sums.scale);
    for (size_t c = 0; c < channels; ++c) {
      bias[c] = static_cast<T>(totals[0][c]);
      scale[c] = static_cast<T>(totals[0][channels + c] * table.view().inverse_deviation[c]);
    }
  });
}

void VectorBackend::NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                      const NormalizationSums& sums, size_t count, Tensor& dx) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    using V = Vec<T>;
    const ChannelTable<T> table(norm, x);
    const Scratch<T> means(x, RoundUp(x.shape(1), kLanes<T>), 2);
    ForVectors<T>(count > 0 ? x.shape(1) : 0, [&](size_t c, size_t n) {
      const V inverse = Load(table.view().inverse_deviation + c);
      Store(Load(In<T>(sums.bias) + c, n) / V(count), means[0] + c);
      Store(Load(In<T>(sums.scale) + c, n) / V(count) * inverse, means[1] + c);
    });
    ForEachVector<T>(
        team_, x,
        [channel = table.view(), in = In<T>(x), gradients = In<T>(dy), out = Out<T>(dx),
         offset = means[0], slope = means[1], relu = norm.relu,
         count](size_t i, size_t c, size_t n) {
          const V value = Load(in + i, n);
          V g = Load(gradients + i, n);
          if (relu) g = RectifyGradient(g, channel[c].Output(value));
          Store(count == 0 ? g * channel[c].gain
                           : channel[c].InputGradient(value, g, Load(offset + c), Load(slope + c)),
                out + i, n);
        });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
