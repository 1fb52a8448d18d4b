// The CPU's ways to convolve. convolution.cc chooses among them.
#if defined(SINGA_CONVOLUTION_INL_H) == \
    defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_CONVOLUTION_INL_H
#undef SINGA_CONVOLUTION_INL_H
#else
#define SINGA_CONVOLUTION_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// Any convolution as matrix products over copies of its windows (im2col), with Backend's
/// arguments.
template <class T>
struct PatchConvolution {
  void Forward(const Tensor& x, const Tensor& weight, const Tensor& bias, Tensor& y) const;
  void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
  void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;

  const Team& team;
  const Geometry& g;
};

/// Winograd's F(4×4, 3×3) in float32, for 3×3 filters without stride, dilation or groups.
struct WinogradConvolution {
  /// Whether it can do this convolution, and with clearly less arithmetic.
  static bool Suits(const Geometry& g);

  void Forward(const Tensor& x, const Tensor& weight, const Tensor& bias, Tensor& y) const;
  void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
  void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;

  const Team& team;
  const Geometry& g;
};

/// out = the sum of the threads' shares, in their order.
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
