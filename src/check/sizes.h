// The sizes at which kernels tend to go wrong. The cases compare a device with the CPU at these,
// and the tests compare both with plain formulas.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "singa-like/core/nn_ops.h"

namespace singa::check {

/// Lengths on either side of the widths of vectors, warps and blocks.
inline constexpr std::array<size_t, 7> kAwkwardSizes = {1, 7, 17, 31, 33, 255, 257};

/// [m, k] times [k, n].
struct ProductSize {
  size_t m, k, n;
};
std::vector<ProductSize> ProductSizes();

struct ConvolutionSize {
  Shape WeightShape() const { return {outputs, x[1] / groups, window.kernel[0], window.kernel[1]}; }
  std::string Text() const;

  Shape x;
  size_t outputs;
  Window window;
  size_t groups = 1;
};
std::vector<ConvolutionSize> ConvolutionSizes();

struct PoolingSize {
  std::string Text() const;

  Shape x;
  Window window;
};
std::vector<PoolingSize> PoolingSizes();

std::vector<Shape> NormalizationSizes();

struct ReductionSize {
  Shape x;
  std::vector<size_t> axes;
};
std::vector<ReductionSize> ReductionSizes();

/// [samples, classes], for softmax and the losses.
std::vector<Shape> ScoreSizes();

}  // namespace singa::check
