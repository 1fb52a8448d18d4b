#include "singa-like/model/layer/flatten.h"

#include <algorithm>

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"

namespace singa {

void Flatten::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const int axis = conf.flatten_conf().axis();
  axis_ = axis == 1 ? 1 : BatchAxis(axis, in_sample);
  const Shape row(in_sample.begin() + std::max(Axis() - 1, 0), in_sample.end());
  out_sample_shape_ = axis_ == 0 ? Shape() : Shape{Varies(row) ? kVaries : Product(row)};
}

const Tensor Flatten::Forward(int flag, const Tensor& x) {
  Require(axis_ <= x.nDim(), "the shape {} has no axis {}", x.shape(), axis_ - 1);
  const auto cut = x.shape().begin() + Axis();
  const size_t columns = Product({cut, x.shape().end()});
  Tensor y =
      Reshape(x, axis_ == 0 ? Shape{columns} : Shape{Product({x.shape().begin(), cut}), columns});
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
