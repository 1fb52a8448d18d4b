#include "singa-like/model/layer/softmax.h"

#include "singa-like/core/nn_ops.h"

namespace singa {

const Tensor Softmax::Forward(int flag, const Tensor& x) {
  Tensor y = SoftMax(x);
  if (flag == kTrain) Save(y);
  return y;
}

const Gradients Softmax::Backward(int /*flag*/, const Tensor& dy) {
  return {SoftMaxGradient(Restore(), dy), {}};
}

}  // namespace singa
