// Kernels that sum over each sample's pixels: global average pooling, and group normalisation,
// whose formulas are in core/tensor/group_norm.cc.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/sample_sums.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Some channels of a run of pixels.
struct PixelRun {
  size_t first, pixels, pitch, width;

  // Calls visit(element, channel, count) for each vector.
  template <class T, class Visitor>
  HWY_INLINE HWY_FLATTEN void ForEach(Visitor visit) const {
    for (size_t at = first; at < first + pixels * pitch; at += pitch)
      ForVectors<T>(width, [&](size_t c, size_t n) { visit(at + c, c, n); });
  }

  // Each channel's Σ term(element, channel, count). Short runs are summed in lanes, and those sums
  // in float64.
  template <class T, class Term>
  HWY_FLATTEN void Sum(double* totals, Term term) const {
    constexpr size_t kShort = 16;
    std::fill_n(totals, width, 0);
    for (size_t pixel = 0; pixel < pixels; pixel += kShort) {
      const size_t count = std::min(kShort, pixels - pixel);
      ForVectors<T>(width, [&](size_t c, size_t n) {
        Vec<T> sum(0);
        for (size_t i = 0; i < count; ++i) sum = sum + term(first + (pixel + i) * pitch + c, c, n);
        const auto lanes = Lanes(sum);
        for (size_t i = 0; i < n; ++i) totals[c + i] += lanes[i];
      });
    }
  }
};

// One thread's work: some groups of one sample. Its tables have a value for each of their channels.
template <class T>
struct GroupRun {
  static constexpr size_t kTables = 5;

  // Gives each channel of a group finish(the mean of the group's totals).
  template <class Finish>
  void Spread(T* table, const Finish& finish) const {
    for (size_t c = 0; c < run.width; c += group_size) {
      const double sum = std::accumulate(totals + c, totals + c + group_size, 0.0);
      std::fill_n(table + c, group_size,
                  static_cast<T>(finish(sum / static_cast<double>(group_size * run.pixels))));
    }
  }

  void FindMoments(const T* x, const T* scale, double epsilon) const {
    run.Sum<T>(totals, [=](size_t i, size_t /*c*/, size_t n) { return Load(x + i, n); });
    Spread(mean, std::identity());
    run.Sum<T>(totals, [x, means = mean](size_t i, size_t c, size_t n) {
      const Vec<T> centred = Load(x + i, n) - Load(means + c, n);
      return centred * centred;
    });
    Spread(inverse, [&](double variance) { return 1 / std::sqrt(variance + epsilon); });
    for (size_t c = 0; c < run.width; ++c) gain[c] = inverse[c] * scale[channel + c];
  }

  size_t sample, channel, group_size;
  PixelRun run;
  double* totals;
  T* mean;
  T *inverse = mean + run.width, *gain = inverse + run.width;
  T *offset = gain + run.width, *slope = offset + run.width;
};

// Too few samples for the threads are cut between their groups.
template <class T, class Work>
void ForGroupRuns(const Team& team, const Tensor& x, size_t groups, const Work& work) {
  const size_t samples = x.shape(0);
  const size_t channels = x.shape(1);
  const size_t size = x.Size() / samples;
  const size_t parts = team.Parts(samples * groups, 3 * size / groups);
  const size_t slices = std::min(groups, DivideUp(parts, samples));
  const Scratch<double> totals(x, channels, parts);
  const Scratch<T> tables(x, GroupRun<T>::kTables * channels, parts);
  team.Deal(samples * slices, parts, [&](size_t thread, size_t item) {
    const size_t each = channels / groups;
    const Part slice = Part::Of(groups, slices, item % slices);
    const PixelRun run = {item / slices * size + slice.begin * each, size / channels, channels,
                          (slice.end - slice.begin) * each};
    work(GroupRun<T>{item / slices, slice.begin * each, each, run, totals[thread], tables[thread]});
  });
}

}  // namespace

void VectorBackend::AverageImages(const Tensor& x, Tensor& y) const {
  const size_t samples = x.shape(0);
  const size_t channels = x.shape(1);
  const size_t pixels = x.Size() / y.Size();
  const size_t parts = team_.Parts(samples * pixels, channels);
  const size_t shares = DivideUp(parts, samples);
  const Scratch<double> sums(x, channels, samples * shares);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    team_.Split(samples * shares, parts, [&, in = In<T>(x)](Part part) {
      for (size_t item = part.begin; item < part.end; ++item) {
        const Part share = Part::Of(pixels, shares, item % shares);
        const PixelRun run = {(item / shares * pixels + share.begin) * channels,
                              share.end - share.begin, channels, channels};
        run.Sum<T>(sums[item], [=](size_t i, size_t /*c*/, size_t n) { return Load(in + i, n); });
      }
    });
    T* out = Out<T>(y);
    for (size_t item = 0; item < samples * shares; item += shares, out += channels) {
      double* totals = sums[item];
      for (size_t share = 1; share < shares; ++share)
        std::transform(totals, totals + channels, sums[item + share], totals, std::plus());
      for (size_t c = 0; c < channels; ++c)
        out[c] = static_cast<T>(totals[c] / static_cast<double>(pixels));
    }
  });
}

void VectorBackend::NormalizeGroups(const GroupSplit& norm, const Tensor& x, const Tensor& scale,
                                    const Tensor& bias, Tensor& y) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    ForGroupRuns<T>(team_, x, norm.groups, [&, in = In<T>(x), out = Out<T>(y)](GroupRun<T> own) {
      own.FindMoments(in, In<T>(scale), norm.epsilon);
      own.run.template ForEach<T>(
          [=, offsets = In<T>(bias) + own.channel](size_t i, size_t c, size_t n) {
            const Channel<Vec<T>> channel = {Load(own.mean + c, n), Load(own.gain + c, n),
                                             Load(offsets + c, n)};
            Store(channel.Output(Load(in + i, n)), out + i, n);
          });
    });
  });
}

void VectorBackend::NormalizeGroupsGradient(const GroupSplit& norm, const Tensor& x,
                                            const Tensor& scale, const Tensor& dy, Tensor& dx,
                                            Tensor& sums) {
  const size_t channels = x.shape(1);
  Tensor by_sample = Tensor::Uninitialized({x.shape(0), 2, channels}, x.device(), x.data_type());
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const auto work = [&, in = In<T>(x), slopes = In<T>(dy), out = Out<T>(dx),
                       all = Out<T>(by_sample)](GroupRun<T> own) {
      own.FindMoments(in, In<T>(scale), norm.epsilon);
      const auto standard = [=](size_t i, size_t c, size_t n) {
        return (Load(in + i, n) - Load(own.mean + c, n)) * Load(own.inverse + c, n);
      };
      // The sums are a parameter's gradient. Weighted by the gains, their mean goes into `table`.
      const auto take = [&](size_t which, T* table, const auto& term) {
        own.run.template Sum<T>(own.totals, term);
        T* gradient = all + (2 * own.sample + which) * channels + own.channel;
        for (size_t c = 0; c < own.run.width; ++c) {
          gradient[c] = static_cast<T>(own.totals[c]);
          own.totals[c] *= own.gain[c];
        }
        own.Spread(table, std::identity());
      };
      take(0, own.slope,
           [=](size_t i, size_t c, size_t n) { return Load(slopes + i, n) * standard(i, c, n); });
      take(1, own.offset, [=](size_t i, size_t /*c*/, size_t n) { return Load(slopes + i, n); });
      own.run.template ForEach<T>([=](size_t i, size_t c, size_t n) {
        Store(Load(slopes + i, n) * Load(own.gain + c, n) -
                  MulAdd(standard(i, c, n), Load(own.slope + c, n), Load(own.offset + c, n)),
              out + i, n);
      });
    };
    ForGroupRuns<T>(team_, x, norm.groups, work);
  });
  Reduce(ReduceOp::kSum, {1, x.shape(0), 2 * channels}, by_sample, sums);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
