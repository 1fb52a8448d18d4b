#include "singa-like/model/layer/clip.h"

#include <cmath>

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

void Clipping::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  Require(conf.clip_conf().has_min() || conf.clip_conf().has_max(),
          "needs clip_conf.min, clip_conf.max or both");
  Require(min() <= max(), "min must not be above max, got {} and {}", min(), max());
}

double Clipping::min() const {
  return conf().clip_conf().has_min() ? conf().clip_conf().min() : -HUGE_VAL;
}

double Clipping::max() const {
  return conf().clip_conf().has_max() ? conf().clip_conf().max() : HUGE_VAL;
}

const Tensor Clipping::Forward(int flag, const Tensor& x) {
  RequireSetUp();
  Tensor y = Clip(x, min(), max());
  if (flag == kTrain) Save(x);
  return y;
}

const Gradients Clipping::Backward(int /*flag*/, const Tensor& dy) {
  const Tensor x = Restore();
  RequireGradientShape(dy, x.shape());
  return {Map(MapOp::kClipGradient, dy, x, min(), max()), {}};
}

LayerTraits Clipping::traits() const {
  LayerTraits traits = UsualTraits(this, 1);
  traits.takes_bfloat16 = true;
  traits.on_sample = [this](SampleSteps& s) {
    s.outputs = {s.Map(MapOp::kClip, s.inputs[0], s.inputs[0], min(), max())};
  };
  return traits;
}

}  // namespace singa
