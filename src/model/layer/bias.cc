#include "singa-like/model/layer/bias.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"

namespace singa {

void Bias::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  AddParam({"bias"}, {ChannelsOf(in_sample)}, ConstantFiller(0));
}

const Tensor Bias::Forward(int flag, const Tensor& x) {
  Tensor y = x + AlongChannels(bias(), x);
  if (flag == kTrain) SaveShape(x.shape());
  return y;
}

const Gradients Bias::Backward(int /*flag*/, const Tensor& dy) {
  RequireGradientShape(dy, Restore().shape());
  return {dy, {context().param_gradients ? SumOfEachChannel(dy) : Tensor()}};
}

LayerTraits Bias::traits() const {
  LayerTraits traits = UsualTraits(this, 1);
  traits.on_sample = [this](SampleSteps& s) {
    s.outputs = {s.Map(MapOp::kAdd, s.inputs[0], s.Channels(bias()))};
  };
  return traits;
}

}  // namespace singa
