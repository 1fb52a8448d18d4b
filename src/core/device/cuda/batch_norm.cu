// Batch normalisation of a matrix with a row for each pixel and a column for each channel. A thread
// keeps one pack of channels and walks down the rows.
#include "core/device/cuda/kernel.h"
#include "core/device/cuda/norm_arrays.h"

namespace singa::cuda {
namespace {

struct Extent {
  size_t rows, channels;
};

Extent ExtentOf(const Tensor& x) { return {x.Size() / x.shape(1), x.shape(1)}; }

// What a thread reads of a row.
template <class T, int kWidth>
struct RowPacks {
  // The last two arrays may be null.
  template <class S>
  __device__ static RowPacks Load(size_t i, const S* x, const S* other,
                                  const std::type_identity_t<S>* y = nullptr) {
    using Values = Pack<T, kWidth>;
    return {Values::Load(x + i), other != nullptr ? Values::Load(other + i) : Values{},
            y != nullptr ? Values::Load(y + i) : Values{}};
  }
  Pack<T, kWidth> x, other, y;
};

// Both reductions are two sums a channel.
template <int kWidth>
struct Sums {
  __device__ void Combine(const Sums& other) {
    for (int k = 0; k < kWidth; ++k) {
      first[k] += other.first[k];
      second[k] += other.second[k];
    }
  }
  double first[kWidth], second[kWidth];
};

// A thread sums this many of its rows in the tensor's type, and goes on in float64.
constexpr size_t kRunRows = 32;

// Σ(x − x₀) and Σ(x − x₀)², where x₀ is the first row. A run is summed around its own first value,
// which is near the others, and then moved to x₀ in float64.
template <class S, int kWidth, class T = Computed<S>>
struct MomentSums {
  __device__ Sums<kWidth> Run(const Extent& e, size_t c, size_t row, size_t end) const {
    const auto load = [&](size_t r) { return Pack<T, kWidth>::Load(x + r * e.channels + c); };
    const auto shift = load(row);
    Pack<T, kWidth> sum = {};
    Pack<T, kWidth> squares = {};
    int count = 0;
    WalkRows<4>(row, end, load, [&](size_t /*row*/, const Pack<T, kWidth>& values) {
      for (int k = 0; k < kWidth; ++k) {
        const T deviation = values[k] - shift[k];
        sum[k] += deviation;
        squares[k] = MulAdd(deviation, deviation, squares[k]);
      }
      ++count;
    });
    Sums<kWidth> sums;
    for (int k = 0; k < kWidth; ++k) {
      const double move = static_cast<double>(shift[k]) - Convert<T>(x[c + k]);
      sums.first[k] = sum[k] + count * move;
      sums.second[k] = squares[k] + move * (sum[k] + sums.first[k]);
    }
    return sums;
  }
  __device__ void Finish(const Extent& e, size_t c, double first, double second) const {
    const auto all =
        RunningMoments::FromSums(static_cast<double>(e.rows), Convert<T>(x[c]), first, second);
    mean[c] = static_cast<T>(all.mean);
    variance[c] = static_cast<T>(all.m2 / all.count);
  }

  const S* x;
  T *mean, *variance;
};

// Σg and Σg·(x − mean).
template <class S, int kWidth, class T = Computed<S>>
struct GradientSums {
  __device__ Sums<kWidth> Run(const Extent& e, size_t c, size_t row, size_t end) const {
    Channel<T> channel[kWidth];
    norm.Read(c, channel);
    Pack<T, kWidth> plain = {};
    Pack<T, kWidth> weighted = {};
    const auto load = [&](size_t r) {
      return RowPacks<T, kWidth>::Load(r * e.channels + c, x, dy, y);
    };
    WalkRows<2>(row, end, load, [&](size_t r, const RowPacks<T, kWidth>& in) {
      auto g = in.other;
      for (int k = 0; k < kWidth; ++k) {
        g[k] = norm.limiter.Gradient(g[k], y != nullptr ? in.y[k] : channel[k].Output(in.x[k]));
        plain[k] += g[k];
        weighted[k] = MulAdd(g[k], in.x[k] - channel[k].mean, weighted[k]);
      }
      if (masked != nullptr) g.Store(masked + r * e.channels + c);
    });
    Sums<kWidth> sums;
    for (int k = 0; k < kWidth; ++k) {
      sums.first[k] = plain[k];
      sums.second[k] = weighted[k];
    }
    return sums;
  }
  __device__ void Finish(const Extent& /*e*/, size_t c, double first, double second) const {
    bias[c] = static_cast<T>(first);
    scale[c] = static_cast<T>(second * norm.Inverse(c));
  }

  NormArrays<T> norm;
  const S *x, *dy, *y;
  S* masked;
  T *scale, *bias;
};

// With several slices of rows it writes `partials`, which JoinKernel adds up.
template <int kWidth, class Terms>
SINGA_KERNEL SumKernel(Extent e, SINGA_LARGE_ARGUMENT(Terms) terms, Sums<kWidth>* partials) {
  const size_t c = FirstColumn<kWidth>();
  Sums<kWidth> sums = {};
  for (size_t row = FirstRow(); c < e.channels && row < e.rows; row += kRunRows * RowStep()) {
    const size_t end = row + kRunRows * RowStep();
    sums.Combine(terms.Run(e, c, row, end < e.rows ? end : e.rows));
  }
  sums = CombineDown(sums);
  if (threadIdx.y > 0 || c >= e.channels) return;
  if (gridDim.y > 1) {
    partials[(blockIdx.y * e.channels + c) / kWidth] = sums;
  } else {
    for (int k = 0; k < kWidth; ++k) terms.Finish(e, c + k, sums.first[k], sums.second[k]);
  }
}

// A block for each pack: there may be hundreds of slices, and few channels.
template <int kWidth, class Terms>
SINGA_KERNEL JoinKernel(Extent e, Terms terms, size_t slices, const Sums<kWidth>* partials) {
  Sums<kWidth> sums = {};
  for (size_t i = FirstRow(); i < slices; i += RowStep())
    sums.Combine(partials[i * gridDim.x + blockIdx.x]);
  sums = CombineDown(sums);
  if (threadIdx.y > 0) return;
  for (int k = 0; k < kWidth; ++k)
    terms.Finish(e, FirstColumn<kWidth>() + k, sums.first[k], sums.second[k]);
}

template <int kWidth, class Terms>
void SumChannels(const CudaBackend& gpu, const Tensor& x, const Terms& terms) {
  const Extent e = ExtentOf(x);
  const size_t packs = e.channels / kWidth;
  const LaunchShape shape = ForColumns(gpu, SumKernel<kWidth, Terms>, 1, e.rows, packs, 16);
  const size_t slices = shape.blocks_y;
  Scratch<Sums<kWidth>> partials(x, slices * packs);
  Launch(gpu, SumKernel<kWidth, Terms>, shape, e, terms, partials.get());
  if (slices == 1) return;
  const auto height =
      static_cast<unsigned>(std::bit_ceil(std::clamp<size_t>(slices / 4, kWarp, kBlockThreads)));
  Launch(gpu, JoinKernel<kWidth, Terms>, {packs, 1, 1, height}, e, terms, slices, partials.get());
}

template <class S, int kWidth, class T = Computed<S>>
SINGA_KERNEL NormalizeKernel(Extent e, NormArrays<T> norm, const S* __restrict__ x,
                             const S* __restrict__ residual, S* __restrict__ y) {
  const size_t c = FirstColumn<kWidth>();
  if (c >= e.channels) return;
  Channel<T> channel[kWidth];
  norm.Read(c, channel);
  const auto load = [&](size_t row) {
    return RowPacks<T, kWidth>::Load(row * e.channels + c, x, residual);
  };
  WalkRows<2>(FirstRow(), e.rows, load, [&](size_t row, const RowPacks<T, kWidth>& in) {
    Pack<T, kWidth> out;
    for (int k = 0; k < kWidth; ++k) {
      out[k] = norm.limiter.Output(channel[k].Output(in.x[k]) + in.other[k]);
    }
    out.Store(y + row * e.channels + c);
  });
}

template <class S, int kWidth, class T = Computed<S>>
SINGA_KERNEL NormalizeGradientKernel(Extent e, NormArrays<T> norm, const S* __restrict__ x,
                                     const S* __restrict__ dy, S* __restrict__ dx) {
  const size_t c = FirstColumn<kWidth>();
  if (c >= e.channels) return;
  const NormGradient<T, kWidth> gradient(norm, c);
  const auto load = [&](size_t row) {
    return RowPacks<T, kWidth>::Load(row * e.channels + c, x, dy);
  };
  WalkRows<2>(FirstRow(), e.rows, load, [&](size_t row, const RowPacks<T, kWidth>& in) {
    gradient(in.x, in.other).Store(dx + row * e.channels + c);
  });
}

}  // namespace

void CudaBackend::ChannelMoments(const Tensor& x, Moments& moments) {
  VisitImagePacks(x.data_type(), x.shape(1), {x.address()}, [&]<class S, int kWidth>() {
    using T = Computed<S>;
    SumChannels<kWidth>(
        *this, x, MomentSums<S, kWidth>{In<S>(x), Out<T>(moments.mean), Out<T>(moments.variance)});
  });
}

void CudaBackend::Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual,
                            Tensor& y) {
  const Extent e = ExtentOf(x);
  VisitImagePacks(x.data_type(), e.channels, {x.address(), residual.address(), y.address()},
                  [&]<class S, int kWidth>() {
                    using T = Computed<S>;
                    LaunchOnPixels<kWidth>(*this, NormalizeKernel<S, kWidth>, x, e,
                                           NormArrays<T>(norm), In<S>(x), In<S>(residual),
                                           Out<S>(y));
                  });
}

void CudaBackend::NormalizeGradientSums(const Normalization& norm, const Tensor& x,
                                        const Tensor& dy, const Tensor& y, Tensor& masked,
                                        NormalizationSums& sums) {
  VisitImagePacks(
      x.data_type(), x.shape(1), {x.address(), dy.address(), y.address(), masked.address()},
      [&]<class S, int kWidth>() {
        using T = Computed<S>;
        SumChannels<kWidth>(
            *this, x,
            GradientSums<S, kWidth>{NormArrays<T>(norm), In<S>(x), In<S>(dy), In<S>(y),
                                    Out<S>(masked), Out<T>(sums.scale), Out<T>(sums.bias)});
      });
}

void CudaBackend::NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                    const NormalizationSums& sums, size_t count, Tensor& dx) {
  const Extent e = ExtentOf(x);
  VisitImagePacks(x.data_type(), e.channels, {x.address(), dy.address(), dx.address()},
                  [&]<class S, int kWidth>() {
                    using T = Computed<S>;
                    LaunchOnPixels<kWidth>(*this, NormalizeGradientKernel<S, kWidth>, x, e,
                                           NormArrays<T>(norm, sums, count), In<S>(x), In<S>(dy),
                                           Out<S>(dx));
                  });
}

}  // namespace singa::cuda
