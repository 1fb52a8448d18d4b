#include "singa-like/model/layer/flatten.h"

#include "model/layer/built_in_traits.h"

namespace singa {

void Flatten::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  out_sample_shape_ = {Varies(in_sample) ? kVaries : Product(in_sample)};
}

const Tensor Flatten::Forward(int flag, const Tensor& x) {
  Tensor y = Reshape(x, {x.shape(0), Product(SampleShape(x.shape()))});
  if (flag == kTrain) SaveShape(x.shape());
  return y;
}

const Gradients Flatten::Backward(int /*flag*/, const Tensor& dy) {
  return {Reshape(dy, Restore().shape()), {}};
}

LayerTraits Flatten::traits() const {
  LayerTraits traits = UsualTraits(this, 1);
  traits.on_sample = PassSample;
  return traits;
}

}  // namespace singa
