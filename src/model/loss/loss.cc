#include "singa-like/model/loss.h"

#include <array>
#include <cmath>

#include "core/tensor/training_ops.h"
#include "model/built_in.h"
#include "model/call.h"
#include "model/loss/class_weights.h"
#include "model/loss/compute.h"
#include "model/loss/loss_types.h"
#include "model/loss/objective.h"
#include "model/loss/targets.h"
#include "model/settings.h"
#include "singa-like/core/autograd.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

Tensor TakeLast(std::vector<Tensor>* gradients) {
  Require(!gradients->empty(), "the loss's Backward needs an earlier Forward with kTrain");
  Tensor last = std::move(gradients->back());
  gradients->pop_back();
  return last;
}

void RequireLossSettings(const LossType& type, const LossConf& conf) {
  Require(!conf.balanced(), "balanced needs a job's training data; elsewhere set class_weight");
  const auto require_classes = [&](const char* field, bool set) {
    Require(!set || type.reads != LossType::kValues, "{} needs classes, which {} has not", field,
            type.name);
  };
  require_classes("per_pixel", conf.per_pixel());
  require_classes("class_weight", !conf.class_weight().empty());
  require_classes("label_smoothing", conf.label_smoothing() != 0);
  RequireOnly(conf,
              {"type", "ignore_label", "class_weight", "balanced", "per_pixel", "label_smoothing",
               type.setting},
              fmt::format("the loss {}", type.name));
  Require(0 <= conf.label_smoothing() && conf.label_smoothing() < 1,
          "label_smoothing must be in [0, 1), such as 0.1; got {}", conf.label_smoothing());
  Require(std::isfinite(conf.delta()) && conf.delta() > 0, "delta must be above 0, got {}",
          conf.delta());
  Require(std::isfinite(conf.gamma()) && conf.gamma() >= 0, "gamma must be 0 or more, got {}",
          conf.gamma());
  for (const double quantile : conf.quantile()) {
    Require(0 < quantile && quantile < 1,
            "a quantile must lie between 0 and 1, such as 0.9; got {}", quantile);
  }
}

/// Sets up a loss with its own settings alone, which `state` fills in.
template <class State>
void SetUpWith(BuiltInLoss& loss, const State& state) {
  LossConf conf;
  state(conf);
  loss.BuiltInLoss::Setup(conf);
}

}  // namespace

const LossType& FindLoss(const std::string& name) {
  using enum LossKind;
  using enum LossType::Reads;
  // clang-format off
  static constexpr std::array<LossType, 11> kTypes = {{
      {"softmax_cross_entropy", kClassLogits, kSoftmaxCrossEntropy},
      {"sigmoid_cross_entropy", kBinaryLogits, kSigmoidCrossEntropy},
      {"cross_entropy", kClassProbabilities, kCrossEntropy, "softmax", kSoftmaxCrossEntropy},
      {"binary_cross_entropy", kBinaryProbabilities, kBinaryCrossEntropy, "sigmoid", kSigmoidCrossEntropy},
      {.name = "mse", .reads = kValues, .kind = kSquaredError, .link = "identity", .through_link = kSquaredError, .degree = 2},
      {.name = "mae", .reads = kValues, .formula = AbsoluteErrorTerms, .degree = 1},
      {.name = "huber", .reads = kValues, .formula = HuberTerms, .setting = "delta", .degree = 2},
      {.name = "quantile", .reads = kValues, .formula = QuantileTerms, .setting = "quantile", .degree = 1},
      {.name = "focal", .reads = kClassLogits, .formula = FocalTerms, .setting = "gamma"},
      {.name = "sigmoid_focal", .reads = kBinaryLogits, .formula = SigmoidFocalTerms, .setting = "gamma"},
      {.name = "kl_divergence", .reads = kClassLogits, .formula = KlDivergenceTerms},
  }};
  // clang-format on
  return FindType(kTypes, name, "loss");
}

const LossType* TypeOf(const Loss* loss) {
  return dynamic_cast<const BuiltInLoss*>(loss) != nullptr ? &FindLoss(loss->conf().type())
                                                           : nullptr;
}

bool HasLink(const Loss& loss, std::string_view activation) {
  return IsBuiltIn(loss) && !activation.empty() && FindLoss(loss.conf().type()).link == activation;
}

void Loss::Setup(const LossConf& conf) { conf_ = conf; }

double Loss::Evaluate(int flag, const Tensor& prediction, const Tensor& target) {
  const Tensor losses = Forward(flag, prediction, target);
  const auto ignored = IgnoredLabel(conf_);
  const double count = ignored ? Sum(target.AsType(kFloat64) != *ignored) : losses.Size();
  return count == 0 ? 0 : Sum(losses) / count;
}

Tensor Loss::operator()(const Tensor& prediction, const Tensor& target) {
  if (auto* module = dynamic_cast<LossModule*>(this)) return module->Compute(prediction, target);
  Operation op("the loss", {prediction, target});
  if (!op) return Forward(kEval, prediction.Detach(), target.Detach());
  Require(!op.wants(1),
          "the target requires a gradient, which this loss has not; detach it (Detach), or write "
          "the loss in tensor operations");
  op.FirstOrderOnly();
  const Tensor losses = Forward(kTrain, prediction.Detach(), target.Detach());
  const LossType* type = TypeOf(this);
  const bool of_pixels =
      type != nullptr && LabelsPixels(*type, conf_, prediction.shape(), target.shape());
  return op.Result(losses, [gradient = Backward(), of_pixels](const Tensor& dy) {
    if (of_pixels) return gradient * Unsqueeze(dy, 1);
    Shape each(gradient.nDim(), 1);
    if (gradient.nDim() > 0) each[0] = dy.Size();
    if (LabelsTokens(gradient.shape(), dy.shape())) each = {dy.shape(0), dy.shape(1), 1};
    return gradient * Reshape(dy, each);
  });
}

Tensor LossModule::Forward(int flag, const Tensor& prediction, const Tensor& target) {
  const GradMode mode(flag == kTrain);
  const Tensor x = prediction.Detach().set_requires_grad(flag == kTrain);
  const Tensor losses = Compute(x, target.Detach());
  if (flag == kTrain) At("the loss", [&] { RequireNoOtherLeaves({losses}, {x}); });
  if (flag == kTrain)
    gradients_.push_back(Grad(losses, x, {.output_gradients = {FullLike(losses, 1)}}));
  return losses.Detach();
}

Tensor LossModule::Backward() { return TakeLast(&gradients_); }

BuiltInLoss::BuiltInLoss(const std::string& type) : type_(&FindLoss(type)) {
  conf_.set_type(std::string(type_->name));
}

void BuiltInLoss::Setup(const LossConf& conf) {
  Require(!conf.has_type() || &FindLoss(conf.type()) == type_,
          "this loss is {}, but its settings say {}; use CreateLoss", type_->name, conf.type());
  RequireLossSettings(*type_, conf);
  if (!conf.class_weight().empty()) class_weights_.push_back(std::make_shared<ClassWeights>(conf));
  Loss::Setup(conf);
  conf_.set_type(std::string(type_->name));
}

Tensor BuiltInLoss::Forward(int flag, const Tensor& prediction, const Tensor& target) {
  const Shape shape = prediction.nDim() == 1 ? AsRows(prediction).shape() : prediction.shape();
  const Tensor given =
      TargetFor(*type_, conf_, target, {shape, prediction.data_type(), prediction.device()});
  Tensor gradient;
  const auto compute = [&](const Tensor& rows, const Tensor& answers, std::optional<int> ignored) {
    Tensor losses = ComputeBuiltIn({*type_, conf_, {type_->kind, ignored}, conf_.label_smoothing()},
                                   rows, answers, flag == kTrain ? &gradient : nullptr);
    if (const ClassWeights* weights = class_weights())
      weights->Apply(answers, rows.shape(1), &losses, &gradient);
    return losses;
  };
  if (IsOfPixels(given)) {
    const Tensor rows = PixelRows(prediction);
    const Tensor losses = compute(rows, TargetOfPixelRows(given, rows), kUnlabelled);
    if (flag == kTrain) gradients_.push_back(FromPixelRows(gradient, shape));
    return Reshape(losses, MaskShape(shape));
  }
  const Tensor losses = IsOfTokens(given) ? compute(FlattenAxes(prediction, 0, 1),
                                                    FlattenAxes(given), IgnoredLabel(conf_))
                                          : compute(AsRows(prediction), given, IgnoredLabel(conf_));
  if (flag == kTrain) gradients_.push_back(Reshape(gradient, prediction.shape()));
  return IsOfTokens(given) ? Reshape(losses, given.shape()) : losses;
}

Tensor BuiltInLoss::Backward() { return TakeLast(&gradients_); }

Huber::Huber(double delta) : BuiltInLoss("huber") {
  SetUpWith(*this, [&](LossConf& conf) { conf.set_delta(delta); });
}

Quantile::Quantile(const std::vector<double>& quantiles) : BuiltInLoss("quantile") {
  SetUpWith(*this, [&](LossConf& conf) {
    conf.mutable_quantile()->Assign(quantiles.begin(), quantiles.end());
  });
}

Focal::Focal(double gamma) : BuiltInLoss("focal") {
  SetUpWith(*this, [&](LossConf& conf) { conf.set_gamma(gamma); });
}

SigmoidFocal::SigmoidFocal(double gamma) : BuiltInLoss("sigmoid_focal") {
  SetUpWith(*this, [&](LossConf& conf) { conf.set_gamma(gamma); });
}

bool IsBuiltIn(const Loss& loss) {
  return IsExactly<BuiltInLoss, AssumedLoss, SoftmaxCrossEntropy, SigmoidCrossEntropy, CrossEntropy,
                   BinaryCrossEntropy, MSE, MAE, Huber, Quantile, Focal, SigmoidFocal,
                   KLDivergence>(loss);
}

std::shared_ptr<Loss> CreateLoss(const LossConf& conf) {
  auto loss = std::make_shared<BuiltInLoss>(conf.type());
  loss->Setup(conf);
  return loss;
}

}  // namespace singa
