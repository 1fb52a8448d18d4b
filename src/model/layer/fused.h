// The passes in which a layer also does the work of those that follow it. Only a Plan uses them.
#pragma once

#include <memory>
#include <optional>

#include "core/tensor/between_norms.h"
#include "core/tensor/grid_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/activation.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/layer/convolution.h"

namespace singa {

inline GridConvolution GridOf(const Convolution& layer) {
  return {layer.window(), layer.spec().groups};
}

/// What it computes, unless that is a ReLU or nothing.
std::optional<Pointwise> FunctionOf(const Activation& layer);

/// What a convolution and the batch norms next to it leave for one another in training. The stage
/// that runs first puts it here, and the next takes it within the same pass.
struct NormHandover {
  /// Whether the convolution works between its norms, for a batch of this size.
  bool Joins(size_t batch, const LayerContext& context) const {
    return context.share.group == nullptr &&
           ConvolutionBetweenNorms::Pays(layer.spec(), WithBatch(batch, layer.in_sample_shape()),
                                         layer.weight());
  }

  Convolution& layer;
  const BatchNorm* norm_before = nullptr;
  Limits limits = {};  ///< That norm's.
  bool has_norm_after = false;

  /// The norm before has not been applied to the input. In return it gets its gradient's sums.
  std::optional<Normalization> before = {};
  NormalizationSums sums = {};
  /// The output's moments. In return, the norm after has not been undone on the gradient.
  std::optional<Moments> moments = {};
  std::optional<NormToUndo> after = {};
};

/// What follows batch norm in the same pass, in this order. A sum is followed by a ReLU at most,
/// and the pooling takes the maximum.
struct BatchNormTail {
  bool add = false;
  Limits limits = {};
  std::optional<PoolingSpec> pooling = {};
  /// In training: those of the convolutions before and after it, or null.
  std::shared_ptr<NormHandover> from = nullptr, to = nullptr;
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

  /// Of a convolution that has a handover.
  static Tensor Forward(NormHandover& handover, const Tensor& x);
  static MultiGradients Backward(NormHandover& handover, const Tensor& dy);

  static Tensor Forward(BatchNorm& layer, int flag, const std::vector<Tensor>& inputs,
                        const BatchNormTail& tail) {
    return layer.ForwardFused(flag, inputs, tail);
  }
  static MultiGradients Backward(BatchNorm& layer, const Tensor& dy, const BatchNormTail& tail) {
    return layer.BackwardFused(dy, tail);
  }
};

}  // namespace singa
