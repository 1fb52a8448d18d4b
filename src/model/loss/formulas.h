// The losses that have no kernel of their own. They are composed of tensor operations, none of
// which waits for the device or touches the host's memory, so a GPU can record them.
#pragma once

#include <algorithm>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// Each output's term of the loss, and the derivative of their sum with respect to that output.
struct LossTerms {
  Tensor values, slopes;
};

/// For outputs x and targets t, both [N, K]. loss.h gives the formulas.
using LossFormula = LossTerms(const LossConf& conf, const Tensor& x, const Tensor& t);

/// The outputs that a single target has under this loss: 1, unless it names several quantiles.
inline size_t QuantileCount(const LossConf& conf) { return std::max(conf.quantile_size(), 1); }

LossFormula AbsoluteErrorTerms, HuberTerms, QuantileTerms, FocalTerms, SigmoidFocalTerms,
    KlDivergenceTerms;

}  // namespace singa
