#include "singa-like/model/layer/flatten.h"

namespace singa {

void Flatten::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  out_sample_shape_ = {Product(in_sample)};
}

const Tensor Flatten::Forward(int flag, const Tensor& x) {
  Tensor y = Reshape(x, {x.shape(0), Product(SampleShape(x.shape()))});
  if (flag == kTrain) SaveShape(x.shape());
  return y;
}

const Gradients Flatten::Backward(int /*flag*/, const Tensor& dy) {
  return {Reshape(dy, Restore().shape()), {}};
}

}  // namespace singa
