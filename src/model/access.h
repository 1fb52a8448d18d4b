// What a Net does with its layers and optimizers, and their users do not.
#pragma once

#include <optional>

#include "core/tensor/norm_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/optimizer.h"

namespace singa {

using internal::ParamGradient;

/// What follows batch norm in the same pass, in this order. A sum is followed by a ReLU at most,
/// and the pooling takes the maximum.
struct BatchNormTail {
  bool add = false;
  Limits limits = {};
  std::optional<PoolingSpec> pooling = {};
};

struct LayerAccess {
  static void SetContext(Layer& layer, LayerContext context) {
    layer.set_context(std::move(context));
  }
  static void Setup(Layer& layer, const std::vector<Shape>& in_samples, const LayerConf& conf,
                    bool blank) {
    layer.blank_ = blank;
    layer.Setup(in_samples, conf);
    layer.blank_ = false;
  }
  static std::vector<StatisticUpdate> TakeStatisticUpdates(Layer& layer) {
    return layer.TakeStatisticUpdates();
  }
  static void ShareParams(Layer& layer, Layer& owner) { layer.ShareParams(owner); }
  /// Forward and Backward of a Dense or a Convolution together with the ReLU after it.
  template <class Linear>
  static Tensor ForwardRectified(Linear& layer, const Tensor& x) {
    Tensor y = layer.Apply(kTrain, x, true);
    layer.Save(y);
    return y;
  }
  static MultiGradients BackwardRectified(Layer& layer, const Tensor& dy) {
    const Tensor y = layer.Restore();
    Tensor before = Tensor::UninitializedLike(y);
    MapInto(&before, MapOp::kReluGradient, dy, y);
    return layer.Backward(kTrain, std::vector{before});
  }
  static Tensor ForwardFused(BatchNorm& layer, int flag, const std::vector<Tensor>& inputs,
                             const BatchNormTail& tail) {
    return layer.ForwardFused(flag, inputs, tail);
  }
  static MultiGradients BackwardFused(BatchNorm& layer, const Tensor& dy,
                                      const BatchNormTail& tail) {
    return layer.BackwardFused(dy, tail);
  }
};

struct OptimizerAccess {
  static uint64_t Revision(const Optimizer& optimizer) { return optimizer.revision_; }
  static void BeginStep(Optimizer& optimizer, const Progress& progress,
                        const std::shared_ptr<Device>& device) {
    optimizer.BeginStep(progress, device);
  }
  static void FinishStep(Optimizer& optimizer, std::span<ParamGradient> params,
                         const Tensor& halted) {
    optimizer.FinishStep(params, halted);
  }
};

}  // namespace singa
