#include "singa-like/model/layer/dropout.h"

#include "model/call.h"
#include "model/layer/built_in_traits.h"
#include "model/settings.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

void Dropout::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  RequireFraction("dropout_ratio", dropout_ratio());
}

const Tensor Dropout::Forward(int flag, const Tensor& x) {
  if (flag != kTrain) return x;
  const double kept = 1 - dropout_ratio();
  const Tensor mask = BernoulliLike(x, kept, NextRandomKey(), 1 / kept);
  Save(mask);
  mask_ = context().in_net || RunningLayer::Innermost() != nullptr ? Tensor() : mask;
  return x * mask;
}

const Gradients Dropout::Backward(int /*flag*/, const Tensor& dy) { return {Restore() * dy, {}}; }

LayerTraits Dropout::traits() const {
  LayerTraits traits = UsualTraits(this, 1);
  traits.by_token = true;
  traits.on_sample = PassSample;
  return traits;
}

}  // namespace singa
