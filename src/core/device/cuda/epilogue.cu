#include "core/device/cuda/kernel.h"

namespace singa::cuda {
namespace {

template <class S, int kWidth, class T = Computed<S>>
SINGA_KERNEL EpilogueKernel(size_t count, Divisor<size_t> channels, const T* bias,
                            const S* residual, T low, T high, S* y) {
  using Values = Pack<T, kWidth>;
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    Values sums = Values::Load(y + i);
    const Values offset = bias != nullptr ? Values::Load(bias + i % channels) : Values{};
    const Values added = residual != nullptr ? Values::Load(residual + i) : Values{};
    for (int k = 0; k < kWidth; ++k) {
      sums[k] = MapValue<MapOp::kClip>(sums[k] + offset[k] + added[k], T(0), low, high);
    }
    sums.Store(y + i);
  }
}

}  // namespace

void CudaBackend::Finish(const Epilogue& epilogue, Tensor& y) const {
  VisitImagePacks(y.data_type(), y.shape(1),
                  {epilogue.bias.address(), epilogue.residual.address(), y.address()},
                  [&]<class S, int kWidth>() {
                    using T = Computed<S>;
                    Launch(*this, EpilogueKernel<S, kWidth>, ForItems(y.Size() / kWidth), y.Size(),
                           Divisor(y.shape(1)), In<T>(epilogue.bias), In<S>(epilogue.residual),
                           static_cast<T>(epilogue.low), static_cast<T>(epilogue.high), Out<S>(y));
                  });
}

// cuBLAS could add the bias and rectify as it writes, but does not promise that NaN then passes.
void CudaBackend::MatMulAndFinish(const Tensor& a, const Tensor& b, const Epilogue& epilogue,
                                  Tensor& c) {
  MatMul(1, a, b, {}, 0, c);
  Finish(epilogue, c);
}

}  // namespace singa::cuda
