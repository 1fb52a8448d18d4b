// The CPU's ways to convolve. convolution.cc chooses among them.
#if defined(SINGA_CONVOLUTION_INL_H) == \
    defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_CONVOLUTION_INL_H
#undef SINGA_CONVOLUTION_INL_H
#else
#define SINGA_CONVOLUTION_INL_H
#endif

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// An Epilogue, for a kernel to hold in registers.
template <class T>
struct Finish {
  explicit Finish(const Epilogue& epilogue = {})
      : bias(In<T>(epilogue.bias)),
        residual(In<T>(epilogue.residual)),
        low(static_cast<T>(epilogue.low)),
        high(static_cast<T>(epilogue.high)),
        bare(epilogue.is_bare()) {
    if (!epilogue.function) return;
    function = FindMapKernel<T>(epilogue.function->op);
    a = static_cast<T>(epilogue.function->a);
    b = static_cast<T>(epilogue.function->b);
  }

  /// Calls write(store), where store(sums, element, channel, count) finishes a vector and writes it
  /// to `out`. The bare case, which is training's, is compiled apart.
  template <class Writer>
  HWY_INLINE HWY_FLATTEN void Into(T* out, Writer write) const {
    if (bare)
      return write([=](Vec<T> sums, size_t i, size_t, size_t n) { Store(sums, out + i, n); });
    write([out, self = *this](Vec<T> sums, size_t i, size_t c, size_t n) {
      if (self.bias != nullptr) sums = sums + Load(self.bias + c, n);
      if (self.residual != nullptr) sums = sums + Load(self.residual + i, n);
      Store(Clamp(sums, Vec<T>(self.low), Vec<T>(self.high)), out + i, n);
    });
  }

  /// Applies the function to `width` channels of each of `count` pixels. A kernel calls it for what
  /// it has just written, while that is in the cache; in registers there is no room for it.
  void Activate(T* first, size_t count, size_t width, size_t pitch) const {
    if (function == nullptr) return;
    if (width == pitch) return function(first, first, a, b, first, count * width);
    for (size_t i = 0; i < count; ++i, first += pitch) function(first, first, a, b, first, width);
  }

  const T *bias, *residual;
  T low, high;
  bool bare;
  MapKernel<T> function = nullptr;
  T a = 0, b = 0;
};

// Each way has these three members, with Backend's arguments.

/// Any convolution, as matrix products whose rows are its windows.
template <class T>
struct DirectConvolution {
  void Forward(const Tensor& x, const FilterBank& filters, const Epilogue& epilogue,
               Tensor& y) const;
  /// With what PackFilters gives.
  void ForwardPacked(const Tensor& x, const Tensor& packed, bool paired, const Epilogue& epilogue,
                     Tensor& y) const;
  void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
  void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;

  const Team& team;
  const Geometry& g;
  /// Whether the operands may be rounded to bfloat16.
  bool pairs = false;
};

/// Whether it has 3×3 filters without stride, dilation or groups.
inline bool IsPlain3x3(const Geometry& g) {
  return g.kernel_h == 3 && g.kernel_w == 3 && g.stride_h == 1 && g.stride_w == 1 &&
         g.dilation_h == 1 && g.dilation_w == 1 && g.groups == 1;
}

/// Winograd's F(4×4, 3×3) in float32, for those.
struct WinogradConvolution {
  /// Whether it can do this convolution, and with clearly less work.
  static bool Suits(const Geometry& g);

  void Forward(const Tensor& x, const FilterBank& filters, const Epilogue& epilogue,
               Tensor& y) const;
  void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
  void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;
  void Gradients(const Tensor& x, const Tensor& dy, const Tensor& weight, Tensor& dx,
                 Tensor& dweight) const;

  const Team& team;
  const Geometry& g;
};

/// One filter for each channel in float32, with vectors along the channels.
struct DepthwiseConvolution {
  void Forward(const Tensor& x, const FilterBank& filters, const Epilogue& epilogue,
               Tensor& y) const;
  void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
  void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;
  /// Both, in one pass over dy.
  void Gradients(const Tensor& x, const Tensor& dy, const Tensor& weight, Tensor& dx,
                 Tensor& dweight) const;

  const Team& team;
  const Geometry& g;
};

/// Groups of which several fit in a vector, in float32.
struct NarrowGroupConvolution {
  static bool Suits(const Geometry& g);

  void Forward(const Tensor& x, const FilterBank& filters, const Epilogue& epilogue,
               Tensor& y) const;
  void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
  void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;

  const Team& team;
  const Geometry& g;
};

/// A first layer's convolution in float32, whose few channels would not fill a vector. No groups.
struct ThinConvolution {
  void Forward(const Tensor& x, const FilterBank& filters, const Epilogue& epilogue,
               Tensor& y) const;
  void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
  void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;

  const Team& team;
  const Geometry& g;
};

/// Counts pixels row by row through a batch.
struct Pixel {
  Pixel(size_t index, size_t rows, size_t columns)
      : image(index / columns / rows),
        row(index / columns % rows),
        column(index % columns),
        height(rows),
        width(columns) {}
  HWY_INLINE void Advance() {
    if (++column < width) return;
    column = 0;
    if (++row == height) row = 0, ++image;
  }

  size_t image, row, column, height, width;
};

/// Each group's filters as panels, with a row for each of a filter's weights.
template <class T>
Tensor PackFilters(const Team& team, const Geometry& g, const FilterBank& filters,
                   bool paired = false) {
  return filters.As(
      paired ? FilterBank::kPairedPanels : FilterBank::kPanels, [&](const Tensor& plain) {
        const Tensor weight = paired ? InPairs<T>(team, plain, 1) : plain;
        const size_t columns = g.out_channels / g.groups;
        const size_t window = weight.Size() / g.out_channels;
        return PackMatrices<T>(team, weight, g.groups, window, columns, [&](size_t group) {
          return Matrix<T>{In<T>(weight) + group * columns * window, 1, window};
        });
      });
}

/// Into how many shares `parts` threads cut a sum over `count` items: at least `least` items each,
/// and several shares a thread if the sum is long, so that they can be dealt out.
inline size_t ShareCount(size_t parts, size_t count, size_t least) {
  if (parts == 1 || count < least * parts) return std::clamp<size_t>(count / least, 1, parts);
  return parts * std::clamp<size_t>(count / (4 * least * parts), 1, 8);
}

/// out = the sum of the shares, in their order.
template <class T>
void SumShares(const Team& team, const Scratch<T>& shares, size_t count, Tensor& out) {
  team.For(out.Size(), count, [&, sums = Out<T>(out)](Part part) {
    ForVectors<T>(part.end - part.begin, [&](size_t i, size_t n) {
      Vec<T> sum = Load(shares[0] + part.begin + i, n);
      for (size_t share = 1; share < count; ++share)
        sum = sum + Load(shares[share] + part.begin + i, n);
      Store(sum, sums + part.begin + i, n);
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
