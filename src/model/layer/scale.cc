#include "singa-like/model/layer/scale.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"

namespace singa {

void Scale::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  AddParam({"weight"}, {ChannelsOf(in_sample)}, ConstantFiller(1));
}

const Tensor Scale::Forward(int flag, const Tensor& x) {
  Tensor y = x * AlongChannels(weight(), x);
  if (flag == kTrain) Save(x);
  return y;
}

const Gradients Scale::Backward(int /*flag*/, const Tensor& dy) {
  const Tensor x = Restore();
  RequireGradientShape(dy, x.shape());
  Gradients result = {{}, {Tensor()}};
  if (context().param_gradients) result.second[0] = SumOfEachChannel(x * dy);
  if (context().input_gradient) result.first = dy * AlongChannels(weight(), dy);
  return result;
}

LayerTraits Scale::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.lipschitz = [this](double /*p*/) { return Max(Abs(weight())).Item(); };
  traits.on_sample = [this](SampleSteps& s) {
    s.outputs = {s.Map(MapOp::kMultiply, s.inputs[0], s.Channels(weight()))};
  };
  return traits;
}

}  // namespace singa
