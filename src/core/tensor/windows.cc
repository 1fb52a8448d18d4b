#include "core/tensor/windows.h"

#include <algorithm>

#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

// Large enough for the padding, and for a last window that hangs over it.
Tensor NewPadded(const Geometry& g, const Tensor& like, double value) {
  const size_t height = ((g.out_height - 1) * g.stride_h) + ((g.kernel_h - 1) * g.dilation_h) + 1;
  const size_t width = ((g.out_width - 1) * g.stride_w) + ((g.kernel_w - 1) * g.dilation_w) + 1;
  return Full({like.shape(0), like.shape(1), std::max(height, g.height + g.pad_h),
               std::max(width, g.width + g.pad_w)},
              value, like.device(), like.data_type());
}

Tensor InteriorOf(const Geometry& g, const Tensor& padded) {
  return SliceOn(SliceOn(padded, g.pad_h, g.pad_h + g.height, 2), g.pad_w, g.pad_w + g.width, 3);
}

Tensor WindowsOf(const Geometry& g, const Tensor& padded) {
  const Strides& s = padded.stride();
  return padded.View(
      {padded.shape(0), padded.shape(1), g.out_height, g.out_width, g.kernel_h, g.kernel_w},
      {s[0], s[1], s[2] * g.stride_h, s[3] * g.stride_w, s[2] * g.dilation_h, s[3] * g.dilation_w});
}

}  // namespace

size_t Travel(const char* op, const Window& window, const Shape& x, size_t axis) {
  Require(x.size() == 4, "{}: expected images, [N, C, H, W], got {}", op, x);
  Require(x[1] > 0 && x[2 + axis] > 0, "{}: the images {} have no values", op, x);
  Require(window.kernel[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0,
          "{}: the kernel {}, stride {} and dilation {} must be above 0", op, Pair(window.kernel),
          Pair(window.stride), Pair(window.dilation));
  const size_t reach = Product({window.kernel[axis] - 1, window.dilation[axis]});
  const size_t padded = x[2 + axis] + Product({2, window.pad[axis]});
  Require(reach < padded,
          "{}: a kernel of {} with dilation {} does not fit images of {} padded by {}", op,
          Pair(window.kernel), Pair(window.dilation), Shape{x[2], x[3]}, Pair(window.pad));
  return padded - reach - 1;
}

Geometry MakeGeometry(const Window& w, const Shape& x, const Shape& y, size_t groups) {
  return {x[0],     x[1],          x[2],          x[3],        y[1],        y[2],
          y[3],     w.kernel[0],   w.kernel[1],   w.stride[0], w.stride[1], w.pad[0],
          w.pad[1], w.dilation[0], w.dilation[1], groups};
}

Tensor Unfold(const Geometry& g, const Tensor& x, double padding) {
  const Tensor padded = NewPadded(g, x, padding);
  InteriorOf(g, padded).CopyData(x);
  return FlattenAxes(WindowsOf(g, padded), 4, 5);
}

Tensor Fold(const Geometry& g, const Tensor& windows) {
  const Tensor padded = NewPadded(g, windows, 0);
  const auto width = static_cast<int64_t>(g.kernel_w);
  for (int64_t tap = 0; tap < static_cast<int64_t>(windows.shape(4)); ++tap) {
    Tensor sums = Index(WindowsOf(g, padded), {Ellipsis{}, tap / width, tap % width});
    sums += Index(windows, {Ellipsis{}, tap});
  }
  return InteriorOf(g, padded);
}

}  // namespace singa
