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

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
