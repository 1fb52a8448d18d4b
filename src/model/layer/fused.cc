#include "model/layer/fused.h"

#include <utility>

namespace singa {

Tensor FusedPass::Forward(NormHandover& handover, const Tensor& x) {
  Convolution& layer = handover.layer;
  handover.moments.reset();
  if (!handover.Joins(x.shape(0), layer.context())) return layer.Forward(kTrain, x);
  const ConvolutionBetweenNorms joined = {layer.spec(), std::exchange(handover.before, {}),
                                          ChannelsLast(x), layer.weight()};
  Tensor y =
      joined.Forward(layer.bias(), handover.has_norm_after ? &handover.moments.emplace() : nullptr);
  layer.Save(joined.x);
  if (joined.before) {
    layer.Save(joined.before->moments.mean);
    layer.Save(joined.before->moments.variance);
    // The input is made again from these, whatever is done to the norm meanwhile.
    layer.Save(joined.before->scale.Clone());
    layer.Save(joined.before->bias.Clone());
  }
  return y;
}

MultiGradients FusedPass::Backward(NormHandover& handover, const Tensor& dy) {
  Convolution& layer = handover.layer;
  const LayerContext& context = layer.context();
  if (!handover.Joins(dy.shape(0), context)) return layer.Backward(kTrain, std::vector{dy});
  std::optional<Normalization> before;
  if (const BatchNorm* norm = handover.norm_before) {
    const Tensor bias = layer.Restore();
    const Tensor scale = layer.Restore();
    const Tensor variance = layer.Restore();
    before = {{layer.Restore(), variance}, scale, bias, norm->epsilon(), handover.limits};
  }
  const ConvolutionBetweenNorms joined = {layer.spec(), before, layer.Restore(), layer.weight()};
  const auto found = joined.Backward(dy, std::exchange(handover.after, {}), context.input_gradient,
                                     context.param_gradients);
  handover.sums = found.sums;
  MultiGradients result = {{found.input}, {found.weight}};
  if (!layer.bias().empty())
    result.second.push_back(context.param_gradients ? Sum(dy, {0, 2, 3}) : Tensor());
  return result;
}

}  // namespace singa
