#include "singa-like/model/layer/activation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "model/built_in.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/fused.h"
#include "model/layer/layer_types.h"
#include "model/loss/loss_types.h"
#include "model/settings.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

struct ActivationType {
  std::string_view name;
  Pointwise function;
  MapOp gradient;
  bool from_output;  // Whether the gradient follows from the output, which is kept anyway.
  double steepest = 1;
};

constexpr auto kActivationTypes = std::to_array<ActivationType>({
    {"relu", {MapOp::kRelu}, MapOp::kReluGradient, true},
    {"sigmoid", {MapOp::kSigmoid}, MapOp::kSigmoidGradient, true, 0.25},
    {"tanh", {MapOp::kTanh}, MapOp::kTanhGradient, true},
    {"swish", {MapOp::kSwish}, MapOp::kSwishGradient, false, 1.09984},
    {"gelu", {MapOp::kGelu}, MapOp::kGeluGradient, false, 1.12891},
    {"gelu_tanh", {MapOp::kTanhGelu}, MapOp::kTanhGeluGradient, false, 1.129},
    {"hardswish", {MapOp::kHardSwish}, MapOp::kHardSwishGradient, false, 1.5},
    {"hardsigmoid", kHardSigmoidFunction, MapOp::kHardSigmoidGradient, false, 1.0 / 6},
    {"elu", {MapOp::kElu, 1, 1}, MapOp::kEluGradient, false},
    {"selu", kSeluFunction, MapOp::kEluGradient, false, kSeluFunction.a},
    {"softplus", {MapOp::kSoftplus}, MapOp::kSoftplusGradient, false},
    {"mish", {MapOp::kMish}, MapOp::kMishGradient, false, 1.0885},
    {"identity", {}, {}, false},
});

const ActivationType& FindActivation(const std::string& name) {
  return FindType(kActivationTypes, name, "activation");
}

// With the layer's settings. A ReLU's slope is `a` for its gradient, and y for itself.
Pointwise SettingsOf(const Activation& layer) {
  Pointwise function = FindActivation(layer.Mode()).function;
  if (layer.Mode() == "relu") function.a = layer.Negative_slope();
  if (layer.Mode() == "elu") function.a = layer.alpha();
  return function;
}

}  // namespace

std::optional<Pointwise> FunctionOf(const Activation& layer) {
  if (layer.Mode() == "relu" || layer.Mode() == "identity") return std::nullopt;
  return SettingsOf(layer);
}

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
  const auto [op, a, b] = SettingsOf(*this);
  Tensor y = Map(op, x, a, a, b);
  // Below a negative slope the output's sign is no longer the input's.
  if (flag == kTrain) Save(FindActivation(mode_).from_output && Negative_slope() >= 0 ? y : x);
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
  const Pointwise function = SettingsOf(*this);
  MapInto(&dx, FindActivation(mode_).gradient, dy, saved, function.a, function.b);
  return {dx, {}};
}

LayerTraits Activation::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.takes_bfloat16 = true;
  traits.by_token = true;
  traits.lipschitz = [this](double /*p*/) {
    return std::max(FindActivation(mode_).steepest, std::abs(SettingsOf(*this).a));
  };
  traits.on_sample = [this](SampleSteps& s) {
    if (mode_ == "identity") return PassSample(s);
    const auto [op, a, b] = SettingsOf(*this);
    s.outputs = {s.Map(op, s.inputs[0], s.Constant(a), a, b)};
  };
  return traits;
}

}  // namespace singa
