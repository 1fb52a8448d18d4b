#include "singa-like/model/layer/concat.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_compat.h"

namespace singa {

void Concat::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  axis_ = BatchAxis(conf.concat_conf().axis(), in_sample);
  num_inputs_ = 1;
}

void Concat::Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) {
  Require(!in_samples.empty(), "needs an input");
  Setup(in_samples[0], conf);
  num_inputs_ = in_samples.size();
  if (axis_ > 0) {
    out_sample_shape_ = JoinedShape(in_samples, axis_ - 1);
    return;
  }
  for (const Shape& shape : in_samples) {
    Require(shape == in_samples[0], "axis 0 needs samples of one shape, got {} and {}",
            in_samples[0], shape);
  }
}

const std::vector<Tensor> Concat::Forward(int flag, const std::vector<Tensor>& inputs) {
  RequireSetUp();
  RequireCount(inputs, num_inputs_, "input");
  const Tensor y = ConcatOn(inputs, static_cast<int>(axis_));
  if (flag == kTrain) {
    for (const Tensor& x : inputs) SaveShape(x.shape());
    SaveShape(y.shape());
  }
  return {y};
}

const MultiGradients Concat::Backward(int /*flag*/, const std::vector<Tensor>& grads) {
  RequireCount(grads, 1, "gradient");
  const Shape y_shape = Restore().shape();
  std::vector<size_t> bounds(num_inputs_ + 1, y_shape[axis_]);
  for (size_t k = num_inputs_; k-- > 0;) bounds[k] = bounds[k + 1] - Restore().shape(axis_);
  RequireGradientShape(grads[0], y_shape);
  return {Cut(grads[0], bounds, axis_), {}};
}

LayerTraits Concat::traits() const {
  LayerTraits traits = UsualTraits(this, 1);
  traits.one_input = false;
  traits.joins_inputs = true;
  traits.on_sample = [](SampleSteps& s) { s.outputs = {s.Join(s.inputs)}; };
  return traits;
}

}  // namespace singa
