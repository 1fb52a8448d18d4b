// Sliding windows over images, of which convolution and pooling are composed.
#pragma once

#include "core/device/op_types.h"
#include "core/tensor/trace.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

inline Shape Pair(const std::array<size_t, 2>& sizes) { return {sizes[0], sizes[1]}; }
/// The window as a trace holds it.
inline std::vector<int64_t> NotedWindow(const Window& w) {
  return IntsOf(w.kernel, w.stride, w.dilation, w.pad, w.pad);
}
/// How far the window can move along an axis of these images: 0 for height, 1 for width.
size_t Travel(const char* op, const Window& window, const Shape& x, size_t axis);
Geometry MakeGeometry(const Window& w, const Shape& x, const Shape& y, size_t groups);

/// Each window's values, [N, C, output height, output width, kernel height · kernel width].
Tensor Unfold(const Geometry& g, const Tensor& x, double padding);
/// The reverse, which adds up the values where windows overlap.
Tensor Fold(const Geometry& g, const Tensor& windows);

}  // namespace singa
