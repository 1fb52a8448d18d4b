// Convolution, pooling and resizing of signals [N, C, L], images [N, C, H, W] and volumes
// [N, C, D, H, W]. Results are channels-last. All of these can be differentiated, to any order.
#pragma once

#include <string>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

/// A sliding window along one axis.
struct WindowAxis {
  size_t kernel = 1, stride = 1;
  size_t before = 0, after = 0;  ///< The padding.
  size_t dilation = 1;

  /// How far the window reaches.
  size_t span() const { return ((kernel - 1) * dilation) + 1; }
  /// The number of its positions along an axis. With `ceil` the last one may hang over the padding,
  /// but none starts beyond the input.
  size_t Positions(size_t length, bool ceil = false) const;
};
/// One for each axis after the channels.
using GridWindow = std::vector<WindowAxis>;

/// Cross-correlation with a weight [K, C / groups, kernel...]. `bias` is [K] or empty.
Tensor ConvolveGrid(const GridWindow& window, const Tensor& x, const Tensor& weight,
                    const Tensor& bias = {}, size_t groups = 1);
/// Its transpose, with a weight [C, K / groups, kernel...]. The padding is cut from the result, and
/// `extra`, if given, adds to the end of each axis.
Tensor ConvolveGridTransposed(const GridWindow& window, const Tensor& x, const Tensor& weight,
                              const Tensor& bias = {}, size_t groups = 1, const Shape& extra = {});

enum class PoolKind {
  kMaximum,
  kAverage,  ///< It counts the padding, but not what hangs over it.
  kAverageWithoutPadding,
  kSum,
};
Tensor PoolGrid(const GridWindow& window, const Tensor& x, PoolKind kind, bool ceil = false);

/// The arguments of PyTorch's interpolate.
struct Interpolation {
  /// Give one of these, with one value or one for each axis after the channels.
  Shape size = {};
  std::vector<double> scale = {};
  /// "nearest", "linear" or "cubic". "bilinear", "trilinear" and "bicubic" mean the same.
  std::string mode = "nearest";
  /// Whether the first and last positions stay where they are. Otherwise the outer edges do.
  bool align_corners = false;
};
Tensor Interpolate(const Tensor& x, const Interpolation& how);

}  // namespace singa
