#include "singa-like/model/layer/activation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "model/built_in.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/layer_types.h"
#include "model/loss/loss_types.h"
#include "model/settings.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

struct ActivationType {
  std::string_view name;
  MapOp function, gradient;
  bool from_output;  // Whether the gradient follows from the output, which is kept anyway.
  double steepest = 1;
};

constexpr std::array<ActivationType, 7> kActivationTypes = {{
    {"relu", MapOp::kRelu, MapOp::kReluGradient, true},
    {"sigmoid", MapOp::kSigmoid, MapOp::kSigmoidGradient, true, 0.25},
    {"tanh", MapOp::kTanh, MapOp::kTanhGradient, true},
    {"swish", MapOp::kSwish, MapOp::kSwishGradient, false, 1.09984},
    {"gelu", MapOp::kGelu, MapOp::kGeluGradient, false, 1.12891},
    {"gelu_tanh", MapOp::kTanhGelu, MapOp::kTanhGeluGradient, false, 1.129},
    {"identity", {}, {}, false},
}};

const ActivationType& FindActivation(const std::string& name) {
  return FindType(kActivationTypes, name, "activation");
}

}  // namespace

void Activation::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  mode_ = FindActivation(PlainLayerType(layer_type())).name;
  const std::string approximate = ToLower(conf.gelu_conf().approximate());
  Require(approximate == "none" || approximate == "tanh",
          R"(approximate is "none" or "tanh", not "{}")", conf.gelu_conf().approximate());
  if (mode_ == "gelu" && approximate == "tanh") mode_ = "gelu_tanh";
}

const Tensor Activation::Forward(int flag, const Tensor& x) {
  RequireSetUp();
  if (mode_ == "identity") return x;
  const ActivationType& type = FindActivation(mode_);
  Tensor y = Map(type.function, x, Negative_slope());
  // Below a negative slope the output's sign is no longer the input's.
  if (flag == kTrain) Save(type.from_output && Negative_slope() >= 0 ? y : x);
  return y;
}

bool Activation::IsCanonicalLinkOf(const Loss& loss) const {
  return IsBuiltIn(*this) && HasLink(loss, mode_);
}

const Gradients Activation::Backward(int /*flag*/, const Tensor& dy) {
  if (mode_ == "identity") return {dy, {}};
  const Tensor saved = Restore();
  RequireGradientShape(dy, saved.shape());
  Tensor dx = Tensor::UninitializedLike(saved);
  MapInto(&dx, FindActivation(mode_).gradient, dy, saved, Negative_slope());
  return {dx, {}};
}

LayerTraits Activation::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.takes_bfloat16 = true;
  traits.by_token = true;
  traits.lipschitz = [this](double /*p*/) {
    return std::max(FindActivation(mode_).steepest, std::abs(Negative_slope()));
  };
  traits.on_sample = [this](SampleSteps& s) {
    if (mode_ == "identity") return PassSample(s);
    s.outputs = {s.Map(FindActivation(mode_).function, s.inputs[0], s.Constant(Negative_slope()))};
  };
  return traits;
}

}  // namespace singa
