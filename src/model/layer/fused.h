// The passes in which a layer also does the work of those that follow it. Only a Plan uses them.
#pragma once

#include <optional>

#include "core/tensor/norm_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/batch_norm.h"

namespace singa {

/// What follows batch norm in the same pass, in this order. A sum is followed by a ReLU at most,
/// and the pooling takes the maximum.
struct BatchNormTail {
  bool add = false;
  Limits limits = {};
  std::optional<PoolingSpec> pooling = {};
};

struct FusedPass {
  /// Of a Dense or a Convolution together with the ReLU after it.
  template <class Linear>
  static Tensor ForwardRectified(Linear& layer, const Tensor& x) {
    Tensor y = layer.Apply(kTrain, x, true);
    layer.Save(y);
    return y;
  }
  template <class Linear>
  static MultiGradients BackwardRectified(Linear& layer, const Tensor& dy) {
    const Tensor y = layer.Restore();
    Tensor before = Tensor::UninitializedLike(y);
    MapInto(&before, MapOp::kReluGradient, dy, y);
    return layer.Backward(kTrain, std::vector{before});
  }

  static Tensor Forward(BatchNorm& layer, int flag, const std::vector<Tensor>& inputs,
                        const BatchNormTail& tail) {
    return layer.ForwardFused(flag, inputs, tail);
  }
  static MultiGradients Backward(BatchNorm& layer, const Tensor& dy, const BatchNormTail& tail) {
    return layer.BackwardFused(dy, tail);
  }
};

}  // namespace singa
