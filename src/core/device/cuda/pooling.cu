// A thread takes one pack of one pixel's channels. The gradient gathers, so it needs no atomics.
#include "core/device/cuda/kernel.h"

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

template <class T, int kWidth>
SINGA_KERNEL PoolKernel(Geometry g, bool maximum, size_t count, const T* x, T* y, T* choice) {
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const Position at(i, g.out_height, g.out_width, g.channels);
    const WindowSpan rows = WindowSpan::Rows(g, at.row);
    const WindowSpan columns = WindowSpan::Columns(g, at.column);
    Pack<T, kWidth> result = {};
    Pack<T, kWidth> chosen = {};
    for (size_t row = rows.begin; row < rows.end; ++row) {
      for (size_t column = columns.begin; column < columns.end; ++column) {
        const auto values = Pack<T, kWidth>::Load(
            x + ((at.image * g.height + row) * g.width + column) * g.channels + at.channel);
        const bool first = row == rows.begin && column == columns.begin;
        const auto place = static_cast<T>(PlaceInWindow(g, row, column, at.row, at.column));
        for (int k = 0; k < kWidth; ++k) {
          if (!maximum) {
            result[k] += values[k];
          } else if (first || values[k] > result[k] || IsNan(values[k])) {
            result[k] = values[k];
            chosen[k] = place;
          }
        }
      }
    }
    for (int k = 0; k < kWidth; ++k) {
      if (!maximum) result[k] /= static_cast<T>(rows.counted * columns.counted);
    }
    result.Store(y + i);
    if (choice != nullptr) chosen.Store(choice + i);
  }
}

template <class T, int kWidth>
SINGA_KERNEL PoolGradientKernel(Geometry g, size_t count, const T* dy, const T* choice, T* dx) {
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const Position at(i, g.height, g.width, g.channels);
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
          const auto counted = static_cast<T>(WindowSpan::Rows(g, row).counted *
                                              WindowSpan::Columns(g, column).counted);
          for (int k = 0; k < kWidth; ++k) sum[k] += gradients[k] / counted;
        }
      }
    }
    sum.Store(dx + i);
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

}  // namespace singa::cuda
