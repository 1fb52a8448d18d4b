#include "singa-like/model/layer/softmax.h"

#include "model/built_in.h"
#include "model/loss/loss_types.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

const Tensor Softmax::Forward(int flag, const Tensor& x) {
  Tensor y = SoftMax(x);
  if (flag == kTrain) Save(y);
  return y;
}

bool Softmax::IsCanonicalLinkOf(const Loss& loss) const {
  return IsBuiltIn(*this) && HasLink(loss, "softmax");
}

const Gradients Softmax::Backward(int /*flag*/, const Tensor& dy) {
  return {SoftMaxGradient(Restore(), dy), {}};
}

}  // namespace singa
