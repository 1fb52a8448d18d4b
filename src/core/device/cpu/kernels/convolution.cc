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
void VectorBackend::WithConvolution(const Geometry& g, Direction direction, DataType type,
                                    const Work& work) {
  if (type == kFloat64) return work(PatchConvolution<double>{team_, g});
  if (winograd_ && WinogradConvolution::Suits(g)) return work(WinogradConvolution{team_, g});
  // oneDNN's strided convolutions are slow on channels-last images, but for a thin forward pass.
  const bool strided = g.groups == 1 && g.stride_h * g.stride_w > 1;
  if (strided && (g.channels >= 8 || direction != Direction::kForward)) {
    return work(PatchConvolution<float>{team_, g});
  }
  work(onednn_.For(g));
}

void VectorBackend::Convolve(const Geometry& g, const Tensor& x, const Tensor& weight,
                             const Tensor& bias, Tensor& y) {
  WithConvolution(g, Direction::kForward, y.data_type(),
                  [&](const auto& way) { way.Forward(x, weight, bias, y); });
}

void VectorBackend::ConvolveInputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight,
                                          Tensor& dx) {
  WithConvolution(g, Direction::kInputGradient, dx.data_type(),
                  [&](const auto& way) { way.InputGradient(dy, weight, dx); });
}

void VectorBackend::ConvolveWeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy,
                                           Tensor& dweight) {
  WithConvolution(g, Direction::kWeightGradient, x.data_type(),
                  [&](const auto& way) { way.WeightGradient(x, dy, dweight); });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
