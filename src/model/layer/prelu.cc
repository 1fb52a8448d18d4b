#include "singa-like/model/layer/prelu.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/settings.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"

namespace singa {

void PReLU::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const PReLUConf& c = conf.prelu_conf();
  channels_last_ = ToLower(c.format()) == "nhwc";
  Require(channels_last_ || ToLower(c.format()) == "nchw",
          R"(format must be "NCHW" or "NHWC", got "{}")", c.format());
  const Shape sample = channels_last_ ? Shape(in_sample.rbegin(), in_sample.rend()) : in_sample;
  AddParam({"weight"}, {c.channel_shared() ? 1 : ChannelsOf(sample)},
           c.has_filler() ? c.filler() : ConstantFiller(0.25));
}

Tensor PReLU::SlopesFor(const Tensor& x) const {
  if (Channel_shared()) return A();
  if (!channels_last_) return AlongChannels(A(), x);
  Require(x.nDim() >= 2 && x.shape().back() == A().Size(), "expected a batch [N, ..., {}], got {}",
          A().Size(), x.shape());
  return A();
}

const Tensor PReLU::Forward(int flag, const Tensor& x) {
  Tensor y = Map(MapOp::kRelu, x, SlopesFor(x));
  if (flag == kTrain) Save(x);
  return y;
}

const Gradients PReLU::Backward(int /*flag*/, const Tensor& dy) {
  const Tensor x = Restore();
  RequireGradientShape(dy, x.shape());
  Gradients result = {{}, {Tensor()}};
  if (context().input_gradient) {
    Tensor slope = x <= 0;
    slope *= SlopesFor(x);
    slope += x > 0;
    result.first = slope *= dy;
  }
  if (context().param_gradients) {
    Tensor below = Minimum(x, 0.0);
    below *= dy;
    result.second[0] = Channel_shared() ? Reshape(Reduce(ReduceOp::kSum, below), {1})
                       : channels_last_ ? SumTo(below, A().shape())
                                        : SumOfEachChannel(below);
  }
  return result;
}

LayerTraits PReLU::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.lipschitz = [this](double /*p*/) { return std::max(1.0, Max(Abs(A())).Item()); };
  traits.on_sample = [this](SampleSteps& s) {
    s.outputs = {s.Map(MapOp::kRelu, s.inputs[0], s.Channels(A()))};
  };
  return traits;
}

}  // namespace singa
