// Chooses how to convolve by a rule on the shape, never by timing, so that results repeat.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/convolution.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

void VectorBackend::Convolve(const Geometry& g, const Tensor& x, const Tensor& weight,
                             const Tensor& bias, Tensor& y) {
  if (y.data_type() == kFloat64)
    return PatchConvolution<double>{team_, g}.Forward(x, weight, bias, y);
  onednn_.Convolve(g, x, weight, bias, y);
}

void VectorBackend::ConvolveInputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight,
                                          Tensor& dx) {
  if (dx.data_type() == kFloat64)
    return PatchConvolution<double>{team_, g}.InputGradient(dy, weight, dx);
  onednn_.InputGradient(g, dy, weight, dx);
}

void VectorBackend::ConvolveWeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy,
                                           Tensor& dweight) {
  if (x.data_type() == kFloat64)
    return PatchConvolution<double>{team_, g}.WeightGradient(x, dy, dweight);
  onednn_.WeightGradient(g, x, dy, dweight);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
