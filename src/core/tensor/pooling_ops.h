// Max pooling joined with the batch normalisation before it. The normalised images and their
// gradient are never written, yet every window chooses as Pool does after Normalize.
#pragma once

#include "core/device/op_types.h"
#include "core/tensor/norm_ops.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

Geometry PoolingGeometry(const PoolingSpec& spec, const Shape& x);

/// Pool(spec, Normalize(norm, x), choice), for a maximum. `chosen`, which is given with `choice` or
/// not at all, receives x at the chosen places. No other place has a gradient, so
/// NormalizeGradientSums needs only `chosen` and the pooled gradient.
Tensor NormalizeAndPool(const Normalization& norm, const PoolingSpec& spec, const Tensor& x,
                        Tensor* choice = nullptr, Tensor* chosen = nullptr);
/// NormalizeGradient(norm, x, PoolGradient(spec, dy, choice, x.shape()), sums, count).
Tensor NormalizeAndPoolGradient(const Normalization& norm, const PoolingSpec& spec, const Tensor& x,
                                const Tensor& dy, const Tensor& choice,
                                const NormalizationSums& sums, size_t count);

}  // namespace singa
