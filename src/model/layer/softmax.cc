#include "singa-like/model/layer/softmax.h"

#include "model/built_in.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/loss/loss_types.h"
#include "model/settings.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_index.h"

namespace singa {

void Softmax::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const SoftmaxConf& c = conf.softmax_conf();
  Require(ToLower(c.algorithm()) == "accurate" || ToLower(c.algorithm()) == "fast",
          R"(algorithm must be "accurate" or "fast", got "{}"; the logarithm is the layer )"
          "logsoftmax",
          c.algorithm());
  axis_ = c.has_axis() ? BatchAxis(c.axis(), in_sample) : 1;
  Require(c.has_axis() || in_sample.size() != 2 || in_sample[0] != kVaries || in_sample[1] == 1,
          "on a sequence {} it would work across the tokens, and not across each token's values; "
          "remove it, since the loss softmax_cross_entropy takes scores for each token, "
          "or set softmax_conf.axis",
          in_sample);
}

Tensor Softmax::Swapped(const Tensor& x) const {
  return axis_ == 1 ? x : SwapAxes(x, 1, static_cast<int64_t>(axis_));
}

const Tensor Softmax::Forward(int flag, const Tensor& x) {
  Tensor y = axis_ == 1 ? SoftMax(x) : SoftmaxAlong(x, static_cast<int64_t>(axis_));
  if (flag == kTrain) Save(y);
  return y;
}

bool Softmax::IsCanonicalLinkOf(const Loss& loss) const {
  return IsBuiltIn(*this) && axis_ == 1 && HasLink(loss, "softmax");
}

const Gradients Softmax::Backward(int /*flag*/, const Tensor& dy) {
  return {Swapped(SoftMaxGradient(Swapped(Restore()), Swapped(dy))), {}};
}

LayerTraits Softmax::traits() const {
  // A row of the Jacobian has the absolute sum 2·y·(1 − y).
  LayerTraits traits = UsualTraits(this, 0.5);
  traits.by_token = axis_ > 1;
  if (axis_ == 1) traits.on_sample = [](SampleSteps& s) { s.outputs = {s.Softmax(s.inputs[0])}; };
  return traits;
}

}  // namespace singa
