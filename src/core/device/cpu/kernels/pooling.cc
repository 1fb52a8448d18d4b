#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/pooling.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// One output pixel. `x` is its image; `choice` may be null.
template <class T>
HWY_INLINE void PoolPixel(const Geometry& g, bool maximum, WindowSpan rows, WindowSpan columns,
                          const T* x, T* y, T* choice) {
  using V = Vec<T>;
  ForVectors<T>(g.channels, [=, width = g.width, channels = g.channels, kernel_w = g.kernel_w](
                                size_t c, size_t n) {
    const auto first_place = static_cast<T>(rows.skipped * kernel_w + columns.skipped);
    V result(maximum ? -HUGE_VAL : 0);
    V chosen(first_place);
    V row_place(first_place);
    for (size_t row = rows.begin; row < rows.end; ++row, row_place = row_place + V(kernel_w)) {
      V place = row_place;
      for (size_t column = columns.begin; column < columns.end; ++column, place = place + V(1)) {
        const V value = Load(x + (row * width + column) * channels + c, n);
        if (maximum) {
          const auto better = hn::Or(result < value, IsNan(value));
          result = Where(better, value, result);
          chosen = Where(better, place, chosen);
        } else {
          result = result + value;
        }
      }
    }
    Store(maximum ? result : result / V(rows.counted * columns.counted), y + c, n);
    if (choice != nullptr) Store(chosen, choice + c, n);
  });
}

// One input pixel gathers from the windows that cover it. `dy` and `choice` are its image's.
template <class T>
HWY_INLINE void UnpoolPixel(const Geometry& g, size_t row, size_t column, CoveringSpan rows,
                            CoveringSpan columns, const T* dy, const T* choice, T* dx) {
  using V = Vec<T>;
  const size_t channels = g.channels;
  if (rows.begin >= rows.end || columns.begin >= columns.end) std::fill_n(dx, channels, 0);
  for (size_t i = rows.begin; i < rows.end; ++i) {
    for (size_t j = columns.begin; j < columns.end; ++j) {
      const size_t at = (i * g.out_width + j) * channels;
      const bool first = i == rows.begin && j == columns.begin;
      const auto add = [&](auto share) {
        ForVectors<T>(channels, [=](size_t c, size_t n) {
          const V value = share(Load(dy + at + c, n), c, n);
          Store(first ? value : value + Load(dx + c, n), dx + c, n);
        });
      };
      if (choice != nullptr) {
        const V place(PlaceInWindow(g, row, column, i, j));
        add([=](V d, size_t c, size_t n) {
          return Where(Load(choice + at + c, n) == place, d, V(0));
        });
      } else {
        const V count(WindowSpan::Rows(g, i).counted * WindowSpan::Columns(g, j).counted);
        add([=](V d, size_t, size_t) { return d / count; });
      }
    }
  }
}

}  // namespace

void VectorBackend::Pool(const Geometry& g, bool maximum, const Tensor& x, Tensor& y,
                         Tensor& choice) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    T* out = Out<T>(y);
    T* places = Out<T>(choice);
    const size_t lines = g.batch * g.out_height;
    team_.For(lines, x.Size() / lines, [&](Part part) {
      for (size_t line = part.begin; line < part.end; ++line) {
        const T* image = In<T>(x) + line / g.out_height * g.height * g.width * g.channels;
        const WindowSpan rows = WindowSpan::Rows(g, line % g.out_height);
        for (size_t j = 0; j < g.out_width; ++j) {
          const size_t at = (line * g.out_width + j) * g.channels;
          PoolPixel(g, maximum, rows, WindowSpan::Columns(g, j), image, out + at,
                    places != nullptr ? places + at : nullptr);
        }
      }
    });
  });
}

void VectorBackend::PoolGradient(const Geometry& g, const Tensor& dy, const Tensor& choice,
                                 Tensor& dx) {
  const Scratch<CoveringSpan> columns(dx, g.width);
  for (size_t j = 0; j < g.width; ++j) columns[0][j] = CoveringSpan::Columns(g, j);
  VisitFloating(dx.data_type(), [&]<class T>(T) {
    T* out = Out<T>(dx);
    team_.For(g.batch * g.height, g.width * g.channels, [&](Part part) {
      for (size_t line = part.begin; line < part.end; ++line) {
        const size_t image = line / g.height * g.out_height * g.out_width * g.channels;
        const T* gradients = In<T>(dy) + image;
        const T* places = choice.empty() ? nullptr : In<T>(choice) + image;
        const size_t row = line % g.height;
        const CoveringSpan rows = CoveringSpan::Rows(g, row);
        for (size_t j = 0; j < g.width; ++j) {
          UnpoolPixel(g, row, j, rows, columns[0][j], gradients, places,
                      out + (line * g.width + j) * g.channels);
        }
      }
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
