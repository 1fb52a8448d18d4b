// Convolutions joined with their neighbours' work.
#pragma once

#include <utility>

#include "core/device/filter_bank.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

/// The channels of x [N, C, ...] fit those of the weight [K, C / groups, ...].
void RequireChannelGroups(size_t groups, const Shape& x, const Shape& weight);

Tensor Convolve(const ConvolutionSpec& spec, const Tensor& x, const FilterBank& filters,
                const Epilogue& epilogue);

/// The same for x·gate. An empty gate changes nothing. One that is [N, C, 1, 1], as that of
/// squeeze-and-excite is, goes into each image's filters where those are far smaller than the
/// image.
Tensor ConvolveGated(const ConvolutionSpec& spec, const Tensor& x, const Tensor& gate,
                     const FilterBank& filters, const Epilogue& epilogue);

/// The input's gradient and the weight's, which can share their pass over dy.
std::pair<Tensor, Tensor> ConvolveGradients(const ConvolutionSpec& spec, const Tensor& x,
                                            const Tensor& dy, const Tensor& weight);

}  // namespace singa
