// A thread takes one pack of one pixel's channels. The gradient gathers, so it needs no atomics.
#include "core/device/cuda/kernel.h"
#include "core/device/cuda/norm_arrays.h"

namespace singa::cuda {
namespace {

struct Position {
  __device__ Position(size_t i, size_t height, size_t width, size_t channels)
      : channel(i % channels),
        column(i / channels % width),
        row(i / channels / width % height),
        image(i / channels / width / height) {}
  size_t channel, column, row, image;
};

// Calls visit(values, place, first) for a pack of each pixel in the window of the output `at`.
template <class T, int kWidth, class Visitor>
__device__ void WalkWindow(const Geometry& g, const Position& at, const T* x,
                           const Visitor& visit) {
  const WindowSpan rows = WindowSpan::Rows(g, at.row);
  const WindowSpan columns = WindowSpan::Columns(g, at.column);
  for (size_t row = rows.begin; row < rows.end; ++row) {
    for (size_t column = columns.begin; column < columns.end; ++column) {
      visit(Pack<T, kWidth>::Load(
                x + ((at.image * g.height + row) * g.width + column) * g.channels + at.channel),
            static_cast<T>(PlaceInWindow(g, row, column, at.row, at.column)),
            row == rows.begin && column == columns.begin);
    }
  }
}

template <class T>
__device__ T CountedInWindow(const Geometry& g, size_t row, size_t column) {
  return static_cast<T>(WindowSpan::Rows(g, row).counted * WindowSpan::Columns(g, column).counted);
}

// The largest key(lane, x) of a window, its place, and that x.
template <class T, int kWidth>
struct WindowMaximum {
  template <class Key>
  __device__ WindowMaximum(const Geometry& g, const Position& at, const T* x, const Key& key) {
    WalkWindow<T, kWidth>(g, at, x, [&](const Pack<T, kWidth>& values, T here, bool first) {
      for (int k = 0; k < kWidth; ++k) {
        const T candidate = key(k, values[k]);
        if (first || candidate > best[k] || IsNan(candidate)) {
          best[k] = candidate;
          place[k] = here;
          source[k] = values[k];
        }
      }
    });
  }
  Pack<T, kWidth> best = {}, place = {}, source = {};
};

// The gradient of the input `at`, from the windows that cover it. A null `choice` stands for the
// average.
template <class T, int kWidth>
__device__ Pack<T, kWidth> GatherFromWindows(const Geometry& g, const Position& at, const T* dy,
                                             const T* choice) {
  const CoveringSpan rows = CoveringSpan::Rows(g, at.row);
  const CoveringSpan columns = CoveringSpan::Columns(g, at.column);
  Pack<T, kWidth> sum = {};
  for (size_t row = rows.begin; row < rows.end; ++row) {
    for (size_t column = columns.begin; column < columns.end; ++column) {
      const size_t from =
          ((at.image * g.out_height + row) * g.out_width + column) * g.channels + at.channel;
      const auto gradients = Pack<T, kWidth>::Load(dy + from);
      if (choice != nullptr) {
        const auto chosen = Pack<T, kWidth>::Load(choice + from);
        const auto place = static_cast<T>(PlaceInWindow(g, at.row, at.column, row, column));
        for (int k = 0; k < kWidth; ++k) sum[k] += chosen[k] == place ? gradients[k] : T{0};
      } else {
        const T counted = CountedInWindow<T>(g, row, column);
        for (int k = 0; k < kWidth; ++k) sum[k] += gradients[k] / counted;
      }
    }
  }
  return sum;
}

template <class T, int kWidth>
SINGA_KERNEL PoolKernel(Geometry g, bool maximum, size_t count, const T* x, T* y, T* choice) {
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const Position at(i, g.out_height, g.out_width, g.channels);
    if (maximum) {
      const WindowMaximum<T, kWidth> found(g, at, x, [](int /*k*/, T value) { return value; });
      found.best.Store(y + i);
      if (choice != nullptr) found.place.Store(choice + i);
      continue;
    }
    Pack<T, kWidth> sum = {};
    WalkWindow<T, kWidth>(g, at, x,
                          [&](const Pack<T, kWidth>& values, T /*place*/, bool /*first*/) {
                            for (int k = 0; k < kWidth; ++k) sum[k] += values[k];
                          });
    for (int k = 0; k < kWidth; ++k) sum[k] /= CountedInWindow<T>(g, at.row, at.column);
    sum.Store(y + i);
  }
}

template <class T, int kWidth>
SINGA_KERNEL PoolGradientKernel(Geometry g, size_t count, const T* dy, const T* choice, T* dx) {
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const Position at(i, g.height, g.width, g.channels);
    GatherFromWindows<T, kWidth>(g, at, dy, choice).Store(dx + i);
  }
}

template <class T, int kWidth>
SINGA_KERNEL NormalizeAndPoolKernel(Geometry g, NormArrays<T> norm, size_t count, const T* x, T* y,
                                    T* choice, T* chosen) {
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const Position at(i, g.out_height, g.out_width, g.channels);
    Channel<T> channel[kWidth];
    norm.Read(at.channel, channel);
    const WindowMaximum<T, kWidth> found(
        g, at, x, [&](int k, T value) { return norm.limiter.Output(channel[k].Output(value)); });
    found.best.Store(y + i);
    if (choice == nullptr) continue;
    found.place.Store(choice + i);
    found.source.Store(chosen + i);
  }
}

template <class T, int kWidth>
SINGA_KERNEL NormalizeAndPoolGradientKernel(Geometry g, NormArrays<T> norm, size_t count,
                                            const T* x, const T* dy, const T* choice, T* dx) {
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const Position at(i, g.height, g.width, g.channels);
    const NormGradient<T, kWidth> gradient(norm, at.channel);
    gradient(Pack<T, kWidth>::Load(x + i), GatherFromWindows<T, kWidth>(g, at, dy, choice))
        .Store(dx + i);
  }
}

}  // namespace

void CudaBackend::Pool(const Geometry& g, bool maximum, const Tensor& x, Tensor& y,
                       Tensor& choice) {
  VisitPacks(x.data_type(), g.channels, {x.address(), y.address(), choice.address()},
             [&]<class T, int kWidth>() {
               Launch(*this, PoolKernel<T, kWidth>, ForItems(*this, y.Size() / kWidth), g, maximum,
                      y.Size(), In<T>(x), Out<T>(y), Out<T>(choice));
             });
}

void CudaBackend::PoolGradient(const Geometry& g, const Tensor& dy, const Tensor& choice,
                               Tensor& dx) {
  VisitPacks(dx.data_type(), g.channels, {dy.address(), choice.address(), dx.address()},
             [&]<class T, int kWidth>() {
               Launch(*this, PoolGradientKernel<T, kWidth>, ForItems(*this, dx.Size() / kWidth), g,
                      dx.Size(), In<T>(dy), In<T>(choice), Out<T>(dx));
             });
}

void CudaBackend::NormalizeAndPool(const Normalization& norm, const Geometry& g, const Tensor& x,
                                   Tensor& y, Tensor& choice, Tensor& chosen) {
  VisitPacks(
      x.data_type(), g.channels, {x.address(), y.address(), choice.address(), chosen.address()},
      [&]<class T, int kWidth>() {
        Launch(*this, NormalizeAndPoolKernel<T, kWidth>, ForItems(*this, y.Size() / kWidth), g,
               NormArrays<T>(norm), y.Size(), In<T>(x), Out<T>(y), Out<T>(choice), Out<T>(chosen));
      });
}

void CudaBackend::NormalizeAndPoolGradient(const Normalization& norm, const Geometry& g,
                                           const Tensor& x, const Tensor& dy, const Tensor& choice,
                                           const NormalizationSums& sums, size_t count,
                                           Tensor& dx) {
  VisitPacks(x.data_type(), g.channels, {x.address(), dy.address(), choice.address(), dx.address()},
             [&]<class T, int kWidth>() {
               Launch(*this, NormalizeAndPoolGradientKernel<T, kWidth>,
                      ForItems(*this, dx.Size() / kWidth), g, NormArrays<T>(norm, sums, count),
                      dx.Size(), In<T>(x), In<T>(dy), In<T>(choice), Out<T>(dx));
             });
}

}  // namespace singa::cuda
