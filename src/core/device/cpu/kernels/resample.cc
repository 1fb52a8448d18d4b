// Resizing along one axis, and its gradient. Vectors run along the axes within it.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/resample.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

void VectorBackend::Resample(const Tensor& x, const Tensor& places, const Tensor& weights,
                             Tensor& y) {
  const size_t count = places.shape(0);
  const size_t taps = places.shape(1);
  const size_t inner = x.shape(2);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    team_.For(y.Size() / inner, taps * inner, [&, all = Out<T>(y)](Part part) {
      const T* source = In<T>(x) + part.begin / count * x.shape(1) * inner;
      const auto* const all_places = In<int64_t>(places);
      const T* const all_weights = In<T>(weights);
      for (size_t row = part.begin, j = row % count; row < part.end; ++row) {
        const int64_t* from = all_places + j * taps;
        const T* shares = all_weights + j * taps;
        const auto sum = [=, out = all + row * inner](auto length) {
          ForVectors<T>(inner, [=](size_t i, size_t n) {
            Vec<T> total(0);
            for (size_t t = 0; t < length; ++t)
              total = MulAdd(Vec<T>(shares[t]), Load(source + from[t] * inner + i, n), total);
            Store(total, out + i, n);
          });
        };
        taps == 2 ? sum(std::integral_constant<size_t, 2>()) : sum(taps);
        if (++j == count) j = 0, source += x.shape(1) * inner;
      }
    });
  });
}

// A thread owns whole matrices, or some columns of one, so each sum has a fixed order.
void VectorBackend::ResampleGradient(const Tensor& dy, const Tensor& places, const Tensor& weights,
                                     Tensor& dx) {
  constexpr size_t kWidth = 256;
  const size_t count = places.shape(0);
  const size_t taps = places.shape(1);
  const size_t length = dx.shape(1);
  const size_t inner = dx.shape(2);
  const size_t strips = DivideUp(inner, kWidth);
  VisitFloating(dx.data_type(), [&]<class T>(T) {
    const auto work = [&, all = Out<T>(dx), to = In<int64_t>(places),
                       shares = In<T>(weights)](Part part) {
      for (size_t item = part.begin; item < part.end; ++item) {
        const size_t column = item % strips * kWidth;
        const size_t width = std::min(kWidth, inner - column);
        T* sums = all + item / strips * length * inner + column;
        const T* slopes = In<T>(dy) + item / strips * count * inner + column;
        for (size_t row = 0; row < length; ++row) std::fill_n(sums + row * inner, width, 0);
        for (size_t k = 0; k < count * taps; slopes += inner) {
          for (const size_t end = k + taps; k < end; ++k) {
            ForVectors<T>(width, [=, share = Vec<T>(shares[k]), sum = sums + to[k] * inner](
                                     size_t i, size_t n) {
              Store(MulAdd(share, Load(slopes + i, n), Load(sum + i, n)), sum + i, n);
            });
          }
        }
      }
    };
    team_.For(dx.shape(0) * strips, count * taps * std::min(inner, kWidth), work);
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
