#include "model/layer/shared_statistics.h"

#include "singa-like/core/tensor_math.h"

namespace singa {

// μ = Σ wᵢ·μᵢ, and then σ² = Σ wᵢ·(σᵢ² + (μᵢ − μ)²). One sum of σᵢ² + μᵢ² would save a wait, and
// lose the variance's digits to a large mean.
Moments OverWholeBatch(const Share& share, const Moments& own) {
  const double weight = share.fraction();
  Moments all = {own.mean * weight, {}};
  share.group->Sum(&all.mean);
  all.variance = share.size() == 0 ? own.variance
                                   : Map(MapOp::kAxpby, own.variance, Square(own.mean - all.mean),
                                         weight, weight);
  share.group->Sum(&all.variance);
  return all;
}

NormalizationSums OverWholeBatch(const Share& share, const NormalizationSums& own) {
  const size_t channels = own.scale.Size();
  Tensor both = Tensor::Uninitialized({2 * channels}, own.scale.device(), own.scale.data_type());
  NormalizationSums all = {SliceRows(both, 0, channels), SliceRows(both, channels, 2 * channels)};
  all.scale.CopyData(own.scale);
  all.bias.CopyData(own.bias);
  share.group->Sum(&both);
  return all;
}

}  // namespace singa
