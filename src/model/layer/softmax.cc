#include "singa-like/model/layer/softmax.h"

#include "model/built_in.h"
#include "model/layer/built_in_traits.h"
#include "model/loss/loss_types.h"
#include "singa-like/core/nn_ops.h"

namespace singa {

void Softmax::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  Require(in_sample.size() != 2 || in_sample[0] != kVaries || in_sample[1] == 1,
          "on a sequence {} it would work across the tokens, and not across each token's values; "
          "remove it, since the loss softmax_cross_entropy takes scores for each token",
          in_sample);
}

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

LayerTraits Softmax::traits() const {
  // A row of the Jacobian has the absolute sum 2·y·(1 − y).
  LayerTraits traits = UsualTraits(this, 0.5);
  traits.on_sample = [](SampleSteps& s) { s.outputs = {s.Softmax(s.inputs[0])}; };
  return traits;
}

}  // namespace singa
