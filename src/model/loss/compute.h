// A built-in loss on rows of outputs, by its kernel or its formula.
#pragma once

#include "core/tensor/training_ops.h"
#include "model/loss/loss_types.h"

namespace singa {

struct LossRequest {
  const LossType& type;
  const LossConf& conf;
  /// Its kind counts only for a type without a formula.
  LossSpec spec;
  /// The label smoothing to apply.
  double smoothing = 0;
};

/// ComputeLoss for any built-in loss. It also ignores a label that is a single output's value.
Tensor ComputeBuiltIn(const LossRequest& request, const Tensor& rows, const Tensor& target,
                      Tensor* gradient);

}  // namespace singa
