// A batch normalisation as kernels take it.
#pragma once

#include "core/device/cuda/kernel.h"

namespace singa::cuda {

template <class T>
struct NormArrays {
  /// `sums` and `values` are NormalizeGradient's sums and count.
  explicit NormArrays(const Normalization& norm, const NormalizationSums& sums = {},
                      size_t values = 0)
      : mean(In<T>(norm.moments.mean)),
        variance(In<T>(norm.moments.variance)),
        scale(In<T>(norm.scale)),
        bias(In<T>(norm.bias)),
        scale_sums(In<T>(sums.scale)),
        bias_sums(In<T>(sums.bias)),
        epsilon(static_cast<T>(norm.epsilon)),
        count(static_cast<T>(values)),
        limiter{static_cast<T>(norm.limits.low), static_cast<T>(norm.limits.high),
                norm.limits.passes_at_low} {}

  __device__ T Inverse(size_t c) const { return InverseDeviation(variance[c], epsilon); }
  template <int kWidth>
  __device__ void Read(size_t c, Channel<T> (&channels)[kWidth]) const {
    for (int k = 0; k < kWidth; ++k)
      channels[k] = {mean[c + k], scale[c + k] * Inverse(c + k), bias[c + k]};
  }

  const T *mean, *variance, *scale, *bias, *scale_sums, *bias_sums;
  T epsilon, count;
  Limiter<T> limiter;
};

/// Gives dx from x and dy, for the pack of channels that starts at `c`.
template <class T, int kWidth>
class NormGradient {
 public:
  using Values = Pack<T, kWidth>;

  __device__ NormGradient(const NormArrays<T>& norm, size_t c)
      : limiter_(norm.limiter), constant_moments_(norm.count == 0) {
    norm.Read(c, channel_);
    if (constant_moments_) return;
    for (int k = 0; k < kWidth; ++k) {
      offset_[k] = norm.bias_sums[c + k] / norm.count;
      slope_[k] = norm.scale_sums[c + k] / norm.count * norm.Inverse(c + k);
    }
  }

  __device__ Values operator()(const Values& x, const Values& dy) const {
    Values dx;
    for (int k = 0; k < kWidth; ++k) {
      const T g = limiter_.Gradient(dy[k], channel_[k].Output(x[k]));
      dx[k] = constant_moments_ ? g * channel_[k].gain
                                : channel_[k].InputGradient(x[k], g, offset_[k], slope_[k]);
    }
    return dx;
  }

 private:
  Channel<T> channel_[kWidth];
  Values offset_ = {}, slope_ = {};
  Limiter<T> limiter_;
  bool constant_moments_;
};

}  // namespace singa::cuda
