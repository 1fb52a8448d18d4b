// Pooling, alone or in one pass with the batch normalisation before it. Threads take lines of
// pixels.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/pooling.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/channel_table-inl.h"

// The kernels below are put together from lambdas, and a call for each vector would halve their
// speed.
#define SINGA_INLINED __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// ForVectors for work that may be done twice: the last vector overlaps the one before it, which is
// cheaper than a short one.
template <class T, class Visitor>
HWY_INLINE void ForChannels(size_t channels, Visitor visit) {
  if (channels < kLanes<T>) return visit(0, channels);
  for (size_t c = 0; c < channels; c += kLanes<T>)
    visit(std::min(c, channels - kLanes<T>), kLanes<T>);
}

// The part of a pooling window that lies in the image.
template <class T>
struct WindowPixels {
  // Calls visit(values, place) for one vector of each pixel, row by row.
  template <class Visitor>
  HWY_INLINE void ForEach(const Geometry& g, size_t c, size_t n, Visitor visit) const {
    using V = Vec<T>;
    V row_place(first_place);
    for (size_t i = 0; i < height; ++i, row_place = row_place + V(g.kernel_w)) {
      V place = row_place;
      for (size_t j = 0; j < width; ++j, place = place + V(1)) {
        visit(Load(corner + (i * g.width + j) * g.channels + c, n), place);
      }
    }
  }

  const T* corner;
  size_t height, width;
  int32_t first_place;
  size_t counted;  // The average's divisor.
};

// Calls pool(geometry, pixels, element, channel, count) for each vector of the output.
template <class T, class Pooler>
void ForEachWindow(const Team& team, const Geometry& geometry, const Tensor& x,
                   const Pooler& pool) {
  const size_t lines = geometry.batch * geometry.out_height;
  team.For(lines, x.Size() / lines, [&, in = In<T>(x)](Part part) {
    const Geometry g = geometry;  // Copies, which no store can change.
    const Pooler local = pool;
    for (size_t line = part.begin; line < part.end; ++line) {
      const WindowSpan rows = WindowSpan::Rows(g, line % g.out_height);
      const T* top = in + (line / g.out_height * g.height + rows.begin) * g.width * g.channels;
      for (size_t j = 0; j < g.out_width; ++j) {
        const WindowSpan columns = WindowSpan::Columns(g, j);
        const size_t at = (line * g.out_width + j) * g.channels;
        const auto run = [&](size_t height, size_t width) SINGA_INLINED {
          const WindowPixels<T> pixels = {
              top + columns.begin * g.channels, height, width,
              static_cast<int32_t>(rows.skipped * g.kernel_w + columns.skipped),
              rows.counted * columns.counted};
          ForChannels<T>(g.channels,
                         [&](size_t c, size_t n) SINGA_INLINED { local(g, pixels, at + c, c, n); });
        };
        const size_t height = rows.end - rows.begin;
        const size_t width = columns.end - columns.begin;
        if (height == 2 && width == 2) {
          run(2, 2);  // The usual window's loops unroll.
        } else {
          run(height, width);
        }
      }
    }
  });
}

// y is the largest key(channel, x) of each window, and `chosen` is that x. Either of the last two
// tensors may be empty.
template <class T, class Key>
void PoolMaxima(const Team& team, const Geometry& geometry, const Tensor& x, Key key, Tensor& y,
                Tensor& choice, Tensor& chosen) {
  using V = Vec<T>;
  const auto pool = [key, out = Out<T>(y), places = Out<T>(choice), sources = Out<T>(chosen)](
                        const Geometry& g, const WindowPixels<T>& pixels, size_t i, size_t c,
                        size_t n) SINGA_INLINED {
    V best(-HUGE_VAL);
    V best_place(pixels.first_place);
    V source = Load(pixels.corner + c, n);
    pixels.ForEach(g, c, n, [&](V value, V place) SINGA_INLINED {
      const V candidate = key(c, value);
      const auto better = hn::Or(best < candidate, IsNan(candidate));
      best = Where(better, candidate, best);
      best_place = Where(better, place, best_place);
      source = Where(better, value, source);
    });
    Store(best, out + i, n);
    if (places != nullptr) Store(best_place, places + i, n);
    if (sources != nullptr) Store(source, sources + i, n);
  };
  ForEachWindow<T>(team, geometry, x, pool);
}

// Each vector of the input sums share(pixel, element, count, place) over the output pixels whose
// windows cover it, and hands that to finish(sum, element, channel, count).
template <class T, class Share, class Finish>
void GatherFromWindows(const Team& team, const Geometry& geometry, const Tensor& dx,
                       const Share& share, const Finish& finish) {
  const Scratch<CoveringSpan> spans(dx, geometry.width);
  for (size_t j = 0; j < geometry.width; ++j) spans[0][j] = CoveringSpan::Columns(geometry, j);
  const auto work = [&](Part part) {
    const Geometry g = geometry;  // Copies, which no store can change.
    const Share local_share = share;
    const Finish local_finish = finish;
    const CoveringSpan* covering = spans[0];
    for (size_t line = part.begin; line < part.end; ++line) {
      const size_t image = line / g.height * g.out_height * g.out_width;
      const size_t row = line % g.height;
      const CoveringSpan rows = CoveringSpan::Rows(g, row);
      const auto take = [&](size_t i, size_t j, size_t c, size_t n, int32_t place) SINGA_INLINED {
        const size_t pixel = i * g.out_width + j;
        return local_share(pixel, (image + pixel) * g.channels + c, n, place);
      };
      size_t column = 0;
      if (g.kernel_w == 2 && g.stride_w == 2 && g.pad_w == 0 && rows.begin + 1 == rows.end) {
        // The usual case: each pair of pixels lies in one window, always at the same two places.
        const int32_t left = PlaceInWindow(g, row, 0, rows.begin, 0);
        for (; column + 2 <= g.width; column += 2) {
          const size_t at = (line * g.width + column) * g.channels;
          ForChannels<T>(g.channels, [&](size_t c, size_t n) SINGA_INLINED {
            const Vec<T> first = take(rows.begin, column / 2, c, n, left);
            const Vec<T> second = take(rows.begin, column / 2, c, n, left + 1);
            local_finish(first, at + c, c, n);
            local_finish(second, at + g.channels + c, c, n);
          });
        }
      }
      for (; column < g.width; ++column) {
        const CoveringSpan columns = covering[column];
        const size_t at = (line * g.width + column) * g.channels;
        ForChannels<T>(g.channels, [&](size_t c, size_t n) SINGA_INLINED {
          Vec<T> sum(0);
          for (size_t i = rows.begin; i < rows.end; ++i) {
            for (size_t j = columns.begin; j < columns.end; ++j) {
              sum = sum + take(i, j, c, n, PlaceInWindow(g, row, column, i, j));
            }
          }
          local_finish(sum, at + c, c, n);
        });
      }
    }
  };
  team.For(geometry.batch * geometry.height, geometry.width * geometry.channels, work);
}

// A window gives its whole gradient to the place that it chose.
template <class T>
struct ChosenShare {
  HWY_INLINE Vec<T> operator()(size_t /*pixel*/, size_t i, size_t n, int32_t place) const {
    return Where(Load(choice + i, n) == Vec<T>(place), Load(dy + i, n), Vec<T>(0));
  }
  const T *dy, *choice;
};

}  // namespace

void VectorBackend::Pool(const Geometry& g, bool maximum, const Tensor& x, Tensor& y,
                         Tensor& choice) {
  if (!maximum && g.kernel_h == g.height && g.kernel_w == g.width && g.pad_h + g.pad_w == 0)
    return AverageImages(x, y);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    using V = Vec<T>;
    if (maximum) {
      Tensor none;
      return PoolMaxima<T>(
          team_, g, x, [](size_t /*c*/, V value) SINGA_INLINED { return value; }, y, choice, none);
    }
    const auto average = [out = Out<T>(y)](const Geometry& geometry, const WindowPixels<T>& pixels,
                                           size_t i, size_t c, size_t n) SINGA_INLINED {
      V sum(0);
      pixels.ForEach(geometry, c, n,
                     [&](V value, V /*place*/) SINGA_INLINED { sum = sum + value; });
      Store(sum / V(pixels.counted), out + i, n);
    };
    ForEachWindow<T>(team_, g, x, average);
  });
}

void VectorBackend::PoolGradient(const Geometry& g, const Tensor& dy, const Tensor& choice,
                                 Tensor& dx) {
  VisitFloating(dx.data_type(), [&]<class T>(T) {
    const auto store = [out = Out<T>(dx)](Vec<T> sum, size_t i, size_t /*c*/, size_t n)
                           SINGA_INLINED { Store(sum, out + i, n); };
    if (!choice.empty()) {
      return GatherFromWindows<T>(team_, g, dx, ChosenShare<T>{In<T>(dy), In<T>(choice)}, store);
    }
    const Scratch<T> counts(dx, g.out_height * g.out_width);
    for (size_t i = 0; i < g.out_height; ++i) {
      for (size_t j = 0; j < g.out_width; ++j) {
        counts[0][i * g.out_width + j] =
            static_cast<T>(WindowSpan::Rows(g, i).counted * WindowSpan::Columns(g, j).counted);
      }
    }
    const auto equal_share =
        [in = In<T>(dy), counted = counts[0]](size_t pixel, size_t i, size_t n, int32_t /*place*/)
            SINGA_INLINED { return Load(in + i, n) / Vec<T>(counted[pixel]); };
    GatherFromWindows<T>(team_, g, dx, equal_share, store);
  });
}

void VectorBackend::NormalizeAndPool(const Normalization& norm, const Geometry& g, const Tensor& x,
                                     Tensor& y, Tensor& choice, Tensor& chosen) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const ChannelTable<T> table(norm, x, g.channels);
    const auto normalize = [channel = table.view()](size_t c, Vec<T> value) SINGA_INLINED {
      return channel.limiter.Output(channel[c].Output(value));
    };
    PoolMaxima<T>(team_, g, x, normalize, y, choice, chosen);
  });
}

void VectorBackend::NormalizeAndPoolGradient(const Normalization& norm, const Geometry& g,
                                             const Tensor& x, const Tensor& dy,
                                             const Tensor& choice, const NormalizationSums& sums,
                                             size_t count, Tensor& dx) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const ChannelTable<T> table(norm, x, g.channels, sums, count);
    const auto finish = [channel = table.view(), in = In<T>(x), out = Out<T>(dx)](
                            Vec<T> sum, size_t i, size_t c, size_t n) SINGA_INLINED {
      Store(channel.InputGradient(c, Load(in + i, n), sum), out + i, n);
    };
    GatherFromWindows<T>(team_, g, dx, ChosenShare<T>{In<T>(dy), In<T>(choice)}, finish);
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
