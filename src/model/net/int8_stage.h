#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/tensor/int8_ops.h"
#include "model/net/param_cache.h"
#include "model/net/plan.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/layer/convolution.h"

namespace singa {

/// A calibrated convolution with what follows it: perhaps a batch norm, a sum, and a ReLU or clip.
/// All of that, and the rounding to the next one's bytes, is one multiplication and one addition.
class Int8Stage {
 public:
  Int8Stage(Convolution& layer, BatchNorm* norm, ByteScale input, std::pair<double, double> bounds)
      : layer_(layer), norm_(norm), input_(input), bounds_(std::move(bounds)) {}

  ByteScale input() const { return input_; }
  /// Before its first use: which of the residual and the output are bytes, and not float32.
  void SetBytes(std::optional<ByteScale> residual, std::optional<ByteScale> output) {
    residual_ = residual;
    output_ = output;
  }

  /// Of x, and the residual if there is one.
  Tensor Apply(const std::vector<Tensor>& inputs);

 private:
  struct Constants {
    FilterBank filters;
    Int8Epilogue epilogue;
  };
  Int8Epilogue Fold() const;

  Convolution& layer_;
  BatchNorm* norm_;
  ByteScale input_;
  std::pair<double, double> bounds_;
  std::optional<ByteScale> residual_, output_;
  ParamCache<Constants> cache_;
};

/// Has int8 stages hand bytes to one another, also through max pooling. A value stays float32 if
/// anything else reads it, or if it is the `output`.
void PassBytes(const Graph& graph, size_t output, std::vector<Stage>& stages);

}  // namespace singa
