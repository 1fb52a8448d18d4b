// Copies of a convolution's windows (im2col).
#if defined(SINGA_PATCHES_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_PATCHES_INL_H
#undef SINGA_PATCHES_INL_H
#else
#define SINGA_PATCHES_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// Counts pixels row by row through a batch.
struct Pixel {
  Pixel(size_t index, size_t rows, size_t columns)
      : image(index / columns / rows),
        row(index / columns % rows),
        column(index % columns),
        height(rows),
        width(columns) {}
  HWY_INLINE void Advance() {
    if (++column < width) return;
    column = 0;
    if (++row == height) row = 0, ++image;
  }

  size_t image, row, column, height, width;
};

/// Writes one group's windows for output pixels [first, first + count) as the rows of a matrix,
/// with a column for each of a filter's weights. Whole vectors are stored, so there must be room
/// for one more after the last row.
template <class T>
HWY_NOINLINE void GatherPatches(Geometry g, const T* x, size_t group, size_t first, size_t count,
                                T* matrix, size_t stride) {
  const size_t channels = g.channels / g.groups;
  const size_t line = g.width * g.channels;
  const size_t run = g.kernel_w * channels;
  const size_t reach = (g.kernel_h - 1) * g.dilation_h;
  // Whole vectors can be read where a row of the window is unbroken and another row follows.
  const bool unbroken = g.groups == 1 && g.dilation_w == 1 && line >= kLanes<T>;
  Pixel pixel(first, g.out_height, g.out_width);
  for (; count > 0; --count, matrix += stride, pixel.Advance()) {
    // What the last vector has beyond the window must be a number, lest a denormal slow the
    // product.
    Store(Vec<T>(0), matrix + g.kernel_h * run);
    const size_t top = pixel.row * g.stride_h - g.pad_h;  // These may wrap round.
    const size_t left = pixel.column * g.stride_w - g.pad_w;
    size_t from = (pixel.image * g.height + top) * line + left * g.channels + group * channels;
    T* to = matrix;
    if (unbroken && left < g.width && left + g.kernel_w <= g.width && top < g.height &&
        top + reach + (pixel.image + 1 == g.batch) < g.height) {
      for (size_t i = 0; i < g.kernel_h; ++i, from += g.dilation_h * line, to += run) {
        for (size_t c = 0; c < run; c += kLanes<T>) Store(Load(x + from + c), to + c);
      }
      continue;
    }
    for (size_t i = 0; i < g.kernel_h; ++i, from += g.dilation_h * line) {
      const size_t width = top + i * g.dilation_h < g.height ? g.width : 0;
      for (size_t j = 0; j < g.kernel_w; ++j, to += channels) {
        const bool inside = left + j * g.dilation_w < width;
        const size_t at = from + j * g.dilation_w * g.channels;
        ForVectors<T>(channels, [=](size_t c, size_t n) {
          Store(inside ? Load(x + at + c, n) : Vec<T>(0), to + c);
        });
      }
    }
  }
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
