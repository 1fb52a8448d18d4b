#pragma once

#include <span>

#include "core/device/filter_bank.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

struct ChainLink {
  const ConvolutionSpec& spec;
  const FilterBank& filters;
  Epilogue epilogue;
};

/// Convolves with each link in turn. Only the last may have a residual. On the CPU a band of rows
/// goes through all of them while it is in a core's cache, as suits a MobileNet's blocks, whose
/// inner images are several times as large as the outer ones.
Tensor ConvolveChain(std::span<const ChainLink> links, const Tensor& x);

}  // namespace singa
