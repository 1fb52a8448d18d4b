// A batch normalisation's constants, laid out for vector loads.
#if defined(SINGA_CHANNEL_TABLE_INL_H) == \
    defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_CHANNEL_TABLE_INL_H
#undef SINGA_CHANNEL_TABLE_INL_H
#else
#define SINGA_CHANNEL_TABLE_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// Repeats the first `period` values until there are `size`, which is a multiple of it.
template <class T>
void RepeatChannels(T* values, size_t period, size_t size) {
  for (size_t i = period; i < size; i *= 2) std::copy_n(values, std::min(i, size - i), values + i);
}

/// The values of each channel, repeated over `width` columns and padded to whole vectors.
template <class T>
class ChannelTable {
 public:
  using V = Vec<T>;

  /// A plain view, for kernels to hold in registers. `c` is a vector's first column.
  struct View {
    HWY_INLINE Channel<V> operator[](size_t c) const {
      return {Load(mean + c), Load(gain + c), Load(bias + c)};
    }
    /// The gradient before the limits.
    HWY_INLINE V Masked(size_t c, V x, V dy) const {
      return limiter.Gradient(dy, (*this)[c].Output(x));
    }
    HWY_INLINE V InputGradient(size_t c, V x, V dy) const {
      const V g = Masked(c, x, dy);
      return constant_moments ? g * Load(gain + c)
                              : (*this)[c].InputGradient(x, g, Load(offset + c), Load(slope + c));
    }

    T *mean, *gain, *bias, *inverse_deviation, *offset, *slope;
    Limiter<V> limiter;
    bool constant_moments;
  };

  /// `sums` and `count` are NormalizeGradient's.
  ChannelTable(const Normalization& norm, const Tensor& x, size_t width,
               const NormalizationSums& sums = {}, size_t count = 0)
      : memory_(x, RoundUp(width, kLanes<T>), kArrays), limits_(norm.limits), count_(count) {
    const View to = view();
    ForVectors<T>(x.shape(1), [&](size_t c, size_t n) {
      const auto read = [&](const Tensor& values) { return Load(In<T>(values) + c, n); };
      const V inverse = InverseDeviation(read(norm.moments.variance), V(norm.epsilon));
      Store(read(norm.moments.mean), to.mean + c);
      Store(read(norm.scale) * inverse, to.gain + c);
      Store(read(norm.bias), to.bias + c);
      Store(inverse, to.inverse_deviation + c);
      Store(count == 0 ? V(0) : read(sums.bias) / V(count), to.offset + c);
      Store(count == 0 ? V(0) : read(sums.scale) / V(count) * inverse, to.slope + c);
    });
    for (size_t i = 0; i < kArrays; ++i) RepeatChannels(memory_[i], x.shape(1), width);
  }

  HWY_INLINE View view() const {
    return {memory_[0],
            memory_[1],
            memory_[2],
            memory_[3],
            memory_[4],
            memory_[5],
            {V(limits_.low), V(limits_.high), limits_.passes_at_low},
            count_ == 0};
  }

 private:
  static constexpr size_t kArrays = 6;

  Scratch<T> memory_;
  Limits limits_;
  size_t count_;
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
