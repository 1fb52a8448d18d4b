#include "singa-like/model/layer/split.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

void Split::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  constexpr int kMaxOutputs = 4096;
  const int size = conf.split_conf().output_size();
  Require(1 <= size && size <= kMaxOutputs, "output_size must be in [1, {}], got {}", kMaxOutputs,
          size);
  output_size_ = size;
}

const std::vector<Tensor> Split::Forward(int flag, const std::vector<Tensor>& inputs) {
  RequireSetUp();
  RequireCount(inputs, 1, "input");
  if (flag == kTrain) SaveShape(inputs[0].shape());
  std::vector<Tensor> outputs(output_size_, inputs[0]);
  return outputs;
}

const MultiGradients Split::Backward(int /*flag*/, const std::vector<Tensor>& grads) {
  RequireCount(grads, output_size_, "gradient");
  const Shape shape = Restore().shape();
  Tensor sum;
  for (const Tensor& dy : grads) {
    RequireGradientShape(dy, shape);
    if (context().input_gradient) sum = sum.empty() ? dy : sum + dy;
  }
  return {{sum}, {}};
}

LayerTraits Split::traits() const {
  LayerTraits traits = UsualTraits(this, 1);
  traits.on_sample = [this](SampleSteps& s) { s.outputs.assign(output_size_, s.inputs[0]); };
  return traits;
}

}  // namespace singa
