#include "singa-like/model/layer/merge.h"

#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

void Merge::Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) {
  Layer::Setup(in_samples, conf);
  for (const Shape& shape : in_samples) {
    Require(shape == in_samples[0], "needs inputs of one shape, got {} and {}", in_samples[0],
            shape);
  }
}

const std::vector<Tensor> Merge::Forward(int flag, const std::vector<Tensor>& inputs) {
  Require(!inputs.empty(), "needs an input");
  Tensor sum = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    Require(inputs[i].shape() == sum.shape(), "needs inputs of one shape, got {} and {}",
            sum.shape(), inputs[i].shape());
    sum = sum + inputs[i];
  }
  if (flag == kTrain) SaveShape({inputs.size()});
  return {sum};
}

const MultiGradients Merge::Backward(int /*flag*/, const std::vector<Tensor>& grads) {
  Require(grads.size() == 1, "expected one gradient, got {}", grads.size());
  return {std::vector(Restore().Size(), grads[0]), {}};
}

LayerTraits Merge::traits() const {
  LayerTraits traits = UsualTraits(this, 1);
  traits.takes_bfloat16 = true;
  traits.by_token = true;
  traits.one_input = false;
  traits.on_sample = [](SampleSteps& s) {
    s.outputs = {s.inputs[0]};
    for (size_t i = 1; i < s.inputs.size(); ++i)
      s.outputs[0] = s.Map(MapOp::kAdd, s.outputs[0], s.inputs[i]);
  };
  return traits;
}

}  // namespace singa
