// A thread keeps one pack of channels and walks down the pixels, as batch normalisation's do, so it
// works out its channels' factors once. The gradient gathers, so it needs no atomics.
#include "core/device/cuda/kernel.h"
#include "core/device/cuda/norm_arrays.h"

namespace singa::cuda {
namespace {

using Span = BasicWindowSpan<uint32_t>;
using Covering = BasicCoveringSpan<uint32_t>;

// A side, and every position along it, takes one register. Only a place in memory takes two.
uint32_t Side(size_t size) {
  Require(size < (size_t{1} << 29),
          "pooling on a GPU takes sides, windows and strides below 2^29, got {}", size);
  return static_cast<uint32_t>(size);
}

struct Windows {
  explicit Windows(const Geometry& g)
      : channels(g.channels),
        height(Side(g.height)),
        width(Side(g.width)),
        out_height(Side(g.out_height)),
        out_width(Side(g.out_width)),
        kernel_h(Side(g.kernel_h)),
        kernel_w(Side(g.kernel_w)),
        stride_h(Side(g.stride_h)),
        stride_w(Side(g.stride_w)),
        pad_h(Side(g.pad_h)),
        pad_w(Side(g.pad_w)),
        by_stride_h(stride_h),
        by_stride_w(stride_w) {}

  size_t channels;
  uint32_t height, width, out_height, out_width, kernel_h, kernel_w, stride_h, stride_w, pad_h,
      pad_w;
  Divisor<uint32_t> by_stride_h, by_stride_w;
};

struct Position {
  size_t image;
  uint32_t row, column;
};

// The pixels of the images that a kernel writes.
struct Pixels {
  explicit Pixels(const Tensor& images)
      : count(images.Size() / images.shape(1)), height(images.shape(2)), width(images.shape(3)) {}

  // Calls visit(position, offset in the images) for the thread's pixels, at its channel `c`.
  template <class Visitor>
  __device__ void Walk(const Windows& g, size_t c, const Visitor& visit) const {
    for (size_t pixel = FirstRow(); pixel < count; pixel += RowStep()) {
      const size_t line = pixel / width;
      visit(Position{line / height, static_cast<uint32_t>(line % height),
                     static_cast<uint32_t>(pixel % width)},
            pixel * g.channels + c);
    }
  }

  size_t count;
  Divisor<size_t> height, width;
};

// Calls visit(values, place, first) for a pack of each pixel in the window of the output `at`. x
// starts at the thread's channel.
template <class T, int kWidth, class S, class Visitor>
__device__ void WalkWindow(const Windows& g, const Position& at, const S* x, const Visitor& visit) {
  const Span rows = Span::Rows(g, at.row);
  const Span columns = Span::Columns(g, at.column);
  for (uint32_t row = rows.begin; row < rows.end; ++row) {
    const S* pixel = x + ((at.image * g.height + row) * g.width + columns.begin) * g.channels;
    for (uint32_t column = columns.begin; column < columns.end; ++column, pixel += g.channels) {
      visit(Pack<T, kWidth>::Load(pixel),
            static_cast<T>(PlaceInWindow(g, row, column, at.row, at.column)),
            row == rows.begin && column == columns.begin);
    }
  }
}

template <class T>
__device__ T CountedInWindow(const Windows& g, uint32_t row, uint32_t column) {
  return static_cast<T>(Span::Rows(g, row).counted) *
         static_cast<T>(Span::Columns(g, column).counted);
}

// The largest key(lane, x) of a window, its place, and that x.
template <class T, int kWidth>
struct WindowMaximum {
  template <class S, class Key>
  __device__ WindowMaximum(const Windows& g, const Position& at, const S* x, const Key& key) {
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

// The gradient of the input `at` and its channel `c`, from the windows that cover it.
template <bool kMaximum, class T, int kWidth, class S>
__device__ Pack<T, kWidth> GatherFromWindows(const Windows& g, const Position& at, size_t c,
                                             const S* dy, const T* choice) {
  const Covering rows(at.row, g.out_height, g.kernel_h, g.by_stride_h, g.pad_h);
  const Covering columns(at.column, g.out_width, g.kernel_w, g.by_stride_w, g.pad_w);
  Pack<T, kWidth> sum = {};
  for (uint32_t row = rows.begin; row < rows.end; ++row) {
    size_t from = ((at.image * g.out_height + row) * g.out_width + columns.begin) * g.channels + c;
    for (uint32_t column = columns.begin; column < columns.end; ++column, from += g.channels) {
      const auto gradients = Pack<T, kWidth>::Load(dy + from);
      if constexpr (kMaximum) {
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

template <class S, int kWidth, class T = Computed<S>>
SINGA_KERNEL PoolKernel(Windows g, Pixels pixels, bool maximum, const S* x, S* y, T* choice) {
  const size_t c = FirstColumn<kWidth>();
  if (c >= g.channels) return;
  pixels.Walk(g, c, [&](const Position& at, size_t i) {
    if (maximum) {
      const WindowMaximum<T, kWidth> found(g, at, x + c, [](int /*k*/, T value) { return value; });
      found.best.Store(y + i);
      if (choice != nullptr) found.place.Store(choice + i);
      return;
    }
    Pack<T, kWidth> sum = {};
    WalkWindow<T, kWidth>(g, at, x + c,
                          [&](const Pack<T, kWidth>& values, T /*place*/, bool /*first*/) {
                            for (int k = 0; k < kWidth; ++k) sum[k] += values[k];
                          });
    for (int k = 0; k < kWidth; ++k) sum[k] /= CountedInWindow<T>(g, at.row, at.column);
    sum.Store(y + i);
  });
}

// A null `choice` stands for the average.
template <class S, int kWidth, class T = Computed<S>>
SINGA_LARGE_KERNEL PoolGradientKernel(Windows g, Pixels pixels, const S* dy, const T* choice,
                                      S* dx) {
  const size_t c = FirstColumn<kWidth>();
  if (c >= g.channels) return;
  pixels.Walk(g, c, [&](const Position& at, size_t i) {
    const auto gradient = choice != nullptr
                              ? GatherFromWindows<true, T, kWidth>(g, at, c, dy, choice)
                              : GatherFromWindows<false, T, kWidth>(g, at, c, dy, choice);
    gradient.Store(dx + i);
  });
}

template <class S, int kWidth, class T = Computed<S>>
SINGA_KERNEL NormalizeAndPoolKernel(Windows g, Pixels pixels, NormArrays<T> norm, const S* x, S* y,
                                    T* choice, S* chosen) {
  const size_t c = FirstColumn<kWidth>();
  if (c >= g.channels) return;
  Channel<T> channel[kWidth];
  norm.Read(c, channel);
  pixels.Walk(g, c, [&](const Position& at, size_t i) {
    const WindowMaximum<T, kWidth> found(g, at, x + c, [&](int k, T value) {
      return norm.limiter.Output(channel[k].Output(value));
    });
    found.best.Store(y + i);
    if (choice == nullptr) return;
    found.place.Store(choice + i);
    found.source.Store(chosen + i);
  });
}

template <class S, int kWidth, class T = Computed<S>>
SINGA_LARGE_KERNEL NormalizeAndPoolGradientKernel(Windows g, Pixels pixels, NormArrays<T> norm,
                                                  const S* x, const S* dy, const T* choice, S* dx) {
  const size_t c = FirstColumn<kWidth>();
  if (c >= g.channels) return;
  const NormGradient<T, kWidth> gradient(norm, c);
  pixels.Walk(g, c, [&](const Position& at, size_t i) {
    const auto values = Pack<T, kWidth>::Load(x + i);
    gradient(values, GatherFromWindows<true, T, kWidth>(g, at, c, dy, choice)).Store(dx + i);
  });
}

}  // namespace

void CudaBackend::Pool(const Geometry& g, bool maximum, const Tensor& x, Tensor& y,
                       Tensor& choice) {
  const bool whole = g.kernel_h == g.height && g.kernel_w == g.width && g.pad_h + g.pad_w == 0;
  if (whole) return PoolWhole(g, maximum, x, y, choice);
  VisitImagePacks(x.data_type(), g.channels, {x.address(), y.address(), choice.address()},
                  [&]<class S, int kWidth>() {
                    using T = Computed<S>;
                    LaunchOnPixels<kWidth>(*this, PoolKernel<S, kWidth>, y, Windows(g), Pixels(y),
                                           maximum, In<S>(x), Out<S>(y), Out<T>(choice));
                  });
}

void CudaBackend::PoolGradient(const Geometry& g, const Tensor& dy, const Tensor& choice,
                               Tensor& dx) {
  VisitImagePacks(dx.data_type(), g.channels, {dy.address(), choice.address(), dx.address()},
                  [&]<class S, int kWidth>() {
                    using T = Computed<S>;
                    LaunchOnPixels<kWidth>(*this, PoolGradientKernel<S, kWidth>, dx, Windows(g),
                                           Pixels(dx), In<S>(dy), In<T>(choice), Out<S>(dx));
                  });
}

void CudaBackend::NormalizeAndPool(const Normalization& norm, const Geometry& g, const Tensor& x,
                                   Tensor& y, Tensor& choice, Tensor& chosen) {
  VisitImagePacks(x.data_type(), g.channels,
                  {x.address(), y.address(), choice.address(), chosen.address()},
                  [&]<class S, int kWidth>() {
                    using T = Computed<S>;
                    LaunchOnPixels<kWidth>(*this, NormalizeAndPoolKernel<S, kWidth>, y, Windows(g),
                                           Pixels(y), NormArrays<T>(norm), In<S>(x), Out<S>(y),
                                           Out<T>(choice), Out<S>(chosen));
                  });
}

void CudaBackend::NormalizeAndPoolGradient(const Normalization& norm, const Geometry& g,
                                           const Tensor& x, const Tensor& dy, const Tensor& choice,
                                           const NormalizationSums& sums, size_t count,
                                           Tensor& dx) {
  VisitImagePacks(x.data_type(), g.channels,
                  {x.address(), dy.address(), choice.address(), dx.address()},
                  [&]<class S, int kWidth>() {
                    using T = Computed<S>;
                    LaunchOnPixels<kWidth>(*this, NormalizeAndPoolGradientKernel<S, kWidth>, dx,
                                           Windows(g), Pixels(dx), NormArrays<T>(norm, sums, count),
                                           In<S>(x), In<S>(dy), In<T>(choice), Out<S>(dx));
                  });
}

}  // namespace singa::cuda
