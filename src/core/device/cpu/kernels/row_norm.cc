// Layer and RMS normalisation, whose formulas are in core/tensor/row_norm.cc. A row stays in the
// first-level cache for all its passes.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/row_norm.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

template <class T>
struct StandardRow {
  StandardRow(const RowNorm& norm, const T* row, size_t width) : x(row), mean(0) {
    const auto count = static_cast<double>(width);
    if (norm.centred)
      mean = Vec<T>(SumOver<T>(width, [&](size_t i, size_t n) { return Load(x + i, n); }) / count);
    const double squares = SumOver<T>(width, [&](size_t i, size_t n) {
      const Vec<T> centred = Load(x + i, n) - mean;
      return centred * centred;
    });
    inverse_deviation = Vec<T>(1 / std::sqrt(squares / count + norm.epsilon));
  }
  HWY_INLINE Vec<T> operator()(size_t i, size_t n) const {
    return (Load(x + i, n) - mean) * inverse_deviation;
  }

  const T* x;
  Vec<T> mean, inverse_deviation;
};

template <class T>
HWY_INLINE Vec<T> LoadOr(const T* values, size_t i, size_t n, T otherwise) {
  return values != nullptr ? Load(values + i, n) : Vec<T>(otherwise);
}

}  // namespace

void VectorBackend::NormalizeRows(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                                  const Tensor& bias, Tensor& y) {
  const size_t width = x.shape(1);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    team_.For(x.shape(0), 2 * width, [&, all = Out<T>(y)](Part part) {
      const T* gains = In<T>(scale);
      const T* offsets = In<T>(bias);
      for (size_t row = part.begin; row < part.end; ++row) {
        const StandardRow<T> standard(norm, In<T>(x) + row * width, width);
        ForVectors<T>(width, [=, out = all + row * width](size_t i, size_t n) {
          Store(MulAdd(standard(i, n), LoadOr<T>(gains, i, n, 1), LoadOr<T>(offsets, i, n, 0)),
                out + i, n);
        });
      }
    });
  });
}

// Each run of rows has sums of its own, which are then added in order.
void VectorBackend::NormalizeRowsGradient(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                                          const Tensor& dy, Tensor& dx, Tensor& sums) {
  constexpr size_t kRun = 64;
  const size_t rows = x.shape(0);
  const size_t width = x.shape(1);
  const size_t runs = DivideUp(rows, kRun);
  Tensor partial = Tensor::Uninitialized({runs, 2, width}, x.device(), x.data_type());
  VisitFloating(x.data_type(), [&]<class T>(T) {
    using V = Vec<T>;
    const auto mean = [&](const auto& term) {
      return V(SumOver<T>(width, term) / static_cast<double>(width));
    };
    T* const all_dx = Out<T>(dx);
    T* const all_sums = Out<T>(partial);
    team_.Deal(runs, team_.Parts(runs, 4 * kRun * width), [&](size_t /*thread*/, size_t run) {
      const T* gains = In<T>(scale);
      T* dscale = all_sums + run * 2 * width;
      T* dbias = dscale + width;
      std::fill_n(dscale, 2 * width, 0);
      for (size_t row = run * kRun; row < std::min(rows, (run + 1) * kRun); ++row) {
        const StandardRow<T> standard(norm, In<T>(x) + row * width, width);
        const T* d = In<T>(dy) + row * width;
        const auto g = [=](size_t i, size_t n) {
          return Load(d + i, n) * LoadOr<T>(gains, i, n, 1);
        };
        const V offset = norm.centred ? mean(g) : V(0);
        const V slope = mean([&](size_t i, size_t n) { return g(i, n) * standard(i, n); });
        ForVectors<T>(width, [=, out = all_dx + row * width](size_t i, size_t n) {
          const V value = standard(i, n);
          Store((g(i, n) - MulAdd(value, slope, offset)) * standard.inverse_deviation, out + i, n);
          Store(MulAdd(Load(d + i, n), value, Load(dscale + i, n)), dscale + i, n);
          Store(Load(d + i, n) + Load(dbias + i, n), dbias + i, n);
        });
      }
    });
  });
  Reduce(ReduceOp::kSum, {1, runs, 2 * width}, partial, sums);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
