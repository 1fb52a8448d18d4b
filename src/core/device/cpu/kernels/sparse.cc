// Weighted sums of a matrix's rows: products with sparse rows, and with a single sample.
#include "core/device/cpu/kernels/targets.h"
#include "core/tensor/sparse_ops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/sparse.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

namespace {

// A term of a sum is a Feature, or the value number k of a dense sample.
HWY_INLINE Feature TermOf(std::span<const Feature> x, size_t k) { return x[k]; }
template <class T>
HWY_INLINE auto TermOf(std::span<const T> x, size_t k) {
  struct Term {
    size_t index;
    T value;
  };
  return Term{k, x[k]};
}

// Sums kVectors vectors of columns, from `column` on, in registers; `count` is how much of each is
// there. A narrow strip spreads the terms over several sums, so that no addition waits for another.
template <int kVectors, class T, class Terms, class Stored>
HWY_INLINE void SumStrip(Terms x, const Stored* weight, size_t width, const T* start, T* out,
                         size_t column, size_t count = kLanes<T>) {
  constexpr int kWays = std::min(4, 8 / kVectors);
  Vec<T> sums[kWays][kVectors];
  for (int v = 0; v < kVectors; ++v) {
    for (int way = 0; way < kWays; ++way) sums[way][v] = Vec<T>(0);
  }
  const auto add = [&](size_t k, int way) HWY_ATTR {
    const auto [index, value] = TermOf(x, k);
    const Stored* row = weight + index * width + column;
    for (int v = 0; v < kVectors; ++v) {
      sums[way][v] = MulAdd(Vec<T>(value), LoadAs<T>(row + v * kLanes<T>, count), sums[way][v]);
    }
  };
  size_t k = 0;
  for (; k + kWays <= x.size(); k += kWays) {
    for (int way = 0; way < kWays; ++way) add(k + way, way);
  }
  for (; k < x.size(); ++k) add(k, 0);

  // The start comes last: it is the largest term of an update, which then rounds at its size once.
  for (int v = 0; v < kVectors; ++v) {
    const size_t at = column + v * kLanes<T>;
    Vec<T> sum = sums[0][v];
    for (int way = 1; way < kWays; ++way) sum = sum + sums[way][v];
    Store(start == nullptr ? sum : sum + Load(start + at, count), out + at, count);
  }
}

template <class T, class Terms, class Stored = T>
HWY_FLATTEN void SumRows(Terms x, const Stored* weight, size_t width, const T* start, T* out) {
  size_t column = 0;
  const auto strips = [&]<int kVectors>() HWY_ATTR {
    for (; column + kVectors * kLanes<T> <= width; column += kVectors * kLanes<T>) {
      SumStrip<kVectors>(x, weight, width, start, out, column);
    }
  };
  strips.template operator()<8>();
  strips.template operator()<4>();
  strips.template operator()<2>();
  for (; column < width; column += kLanes<T>) {
    SumStrip<1>(x, weight, width, start, out, column, width - column);
  }
}

template <class T>
void DenseProduct(std::span<const T> x, const T* weight, size_t width, const T* start, T* out) {
  if (width > 1) return SumRows(x, weight, width, start, out);
  Vec<T> sum(0);
  ForVectors<T>(x.size(), [&](size_t i, size_t n) {
    sum = MulAdd(Load(x.data() + i, n), Load(weight + i, n), sum);
  });
  *out = static_cast<T>(SumOfLanes(sum) + (start == nullptr ? 0 : *start));
}

template <class T>
SampleKernelsOf<T> KernelsFor() {
  return {SumRows<T, std::span<const Feature>>, DenseProduct<T>, FindMapKernel<T>};
}

}  // namespace

SampleKernels VectorBackend::sample_kernels() const {
  return {KernelsFor<float>(), KernelsFor<double>(), int8_sample_kernels()};
}

void VectorBackend::SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start,
                                  Tensor& y) {
  const size_t width = y.shape(1);
  const size_t start_stride = start.nDim() == 2 ? width : 0;
  VisitAmong<float, double, int8_t>(weight.data_type(), [&]<class Stored>(Stored) {
    using T = std::conditional_t<std::is_integral_v<Stored>, float, Stored>;
    T* out = Out<T>(y);
    team_.For(y.shape(0), rows.shape(1) * width, [&](Part part) {
      for (size_t n = part.begin; n < part.end; ++n) {
        SumRows(FeaturesOf(rows, n), In<Stored>(weight), width, In<T>(start) + n * start_stride,
                out + n * width);
      }
    });
  });
}

// A counting sort lists each input's samples. Its gradient is then a sum of rows of dy, which one
// thread makes in registers and writes once.
void VectorBackend::SparseWeightGradient(const Tensor& rows, const Tensor& dy, Tensor& dweight) {
  const size_t inputs = dweight.shape(0);
  const size_t width = dweight.shape(1);
  const auto for_features = [&](const auto& visit) {
    for (size_t n = 0; n < rows.shape(0); ++n) {
      for (const Feature& feature : FeaturesOf(rows, n)) visit(n, feature);
    }
  };
  // Input i's samples end up in [first[i], first[i + 1]).
  const Scratch<size_t> places(dy, inputs + 2);
  size_t* first = places[0];
  std::fill_n(first, inputs + 2, 0);
  for_features([&](size_t, const Feature& feature) { ++first[size_t{2} + feature.index]; });
  std::partial_sum(first, first + inputs + 2, first);
  const Scratch<Feature> samples(dy, rows.shape(0) * rows.shape(1));
  for_features([&](size_t n, const Feature& feature) {
    samples[0][first[size_t{1} + feature.index]++] = {static_cast<int32_t>(n), feature.value};
  });

  VisitFloating(dy.data_type(), [&]<class T>(T) {
    T* out = Out<T>(dweight);
    team_.For(inputs, width * DivideUp(inputs + first[inputs], inputs), [&](Part part) {
      for (size_t i = part.begin; i < part.end; ++i) {
        const std::span<const Feature> terms(samples[0] + first[i], samples[0] + first[i + 1]);
        SumRows<T>(terms, In<T>(dy), width, nullptr, out + i * width);
      }
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
