// Chooses how to convolve by a rule on the shape, never by timing, so that results repeat.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/convolution.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

template <class Work>
void VectorBackend::WithConvolution(const Geometry& g, DataType type, const Work& work) {
  if (type == kFloat64) return work(DirectConvolution<double>{team_, g});
  if (g.groups > 1 && g.groups == g.channels && g.groups == g.out_channels)
    return work(DepthwiseConvolution{team_, g});
  // Even in bfloat16: it takes a quarter of the multiplications where pairs take half.
  if (winograd_ && WinogradConvolution::Suits(g)) return work(WinogradConvolution{team_, g});
  if (NarrowGroupConvolution::Suits(g)) return work(NarrowGroupConvolution{team_, g});
  if (g.groups == 1 && g.channels < 8 && g.kernel_h * g.kernel_w > 1)
    return work(ThinConvolution{team_, g});
  work(DirectConvolution<float>{team_, g, pairs_});
}

void VectorBackend::Convolve(const Geometry& g, const Tensor& x, const FilterBank& filters,
                             const Epilogue& epilogue, Tensor& y) {
  WithConvolution(g, y.data_type(), [&](const auto& way) { way.Forward(x, filters, epilogue, y); });
}

void VectorBackend::ConvolveInputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight,
                                          Tensor& dx) {
  WithConvolution(g, dx.data_type(), [&](const auto& way) { way.InputGradient(dy, weight, dx); });
}

void VectorBackend::ConvolveWeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy,
                                           Tensor& dweight) {
  WithConvolution(g, x.data_type(), [&](const auto& way) { way.WeightGradient(x, dy, dweight); });
}

void VectorBackend::ConvolveGradients(const Geometry& g, const Tensor& x, const Tensor& dy,
                                      const Tensor& weight, Tensor& dx, Tensor& dweight) {
  WithConvolution(g, x.data_type(), [&](const auto& way) {
    if constexpr (requires { way.Gradients(x, dy, weight, dx, dweight); }) {
      way.Gradients(x, dy, weight, dx, dweight);
    } else {
      way.WeightGradient(x, dy, dweight);
      way.InputGradient(dy, weight, dx);
    }
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
