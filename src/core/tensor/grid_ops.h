// Windows in one to three dimensions run on the kernels for images. A signal is an image of one
// row, and a volume is a batch of its planes.
#pragma once

#include "core/device/filter_bank.h"
#include "singa-like/core/grid_ops.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

/// The window's last two axes, with the padding that both of their ends have.
Window PlanarWindow(const GridWindow& window);
/// Whether that is all of it.
bool IsPlanar(const GridWindow& window);

/// [N, C, positions...], after checking the window against x.
Shape WindowedShape(const GridWindow& window, const Shape& x, bool ceil = false);
Shape TransposedShape(const GridWindow& window, const Shape& x, size_t channels,
                      const Shape& extra);

/// x as images, and the reverse for a batch of `shape`, whose channels and planes may have changed.
Tensor ToPlanes(const Tensor& x);
Tensor FromPlanes(const Tensor& planes, const Shape& shape);

/// Every step-th of `count` positions along an axis, as a view.
Tensor Stepped(const Tensor& x, size_t axis, int64_t begin, int64_t count, int64_t step);

/// A convolution as one of images. The planes that a window covers are laid side by side as
/// channels, so that a 3×3×3 filter takes Winograd's way too.
struct GridConvolution {
  ConvolutionSpec spec() const { return {PlanarWindow(window), groups}; }
  Shape OutputShape(const Shape& x, const Shape& weight) const;
  /// The operands of that convolution. Its result is ToPlanes of this one's.
  Tensor Images(const Tensor& x) const;
  static Tensor Filters(const Tensor& weight);

  /// With what Filters gives, and without a derivative. x is first multiplied by `gate`, if that is
  /// not empty.
  Tensor Apply(const Tensor& x, const FilterBank& filters, Epilogue epilogue,
               const Tensor& gate = {}) const;

  GridWindow window;
  size_t groups = 1;
};

}  // namespace singa
