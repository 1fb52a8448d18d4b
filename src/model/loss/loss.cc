#include "singa-like/model/loss.h"

#include <array>

#include "core/tensor/training_ops.h"
#include "model/built_in.h"
#include "model/call.h"
#include "model/loss/class_weights.h"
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

}  // namespace

const LossType& FindLoss(const std::string& name) {
  static constexpr std::array<LossType, 5> kTypes = {{
      {"softmax_cross_entropy", LossKind::kSoftmaxCrossEntropy, LossType::kClassLogits},
      {"sigmoid_cross_entropy", LossKind::kSigmoidCrossEntropy, LossType::kBinaryLogits},
      {"cross_entropy", LossKind::kCrossEntropy, LossType::kClassProbabilities, "softmax",
       LossKind::kSoftmaxCrossEntropy},
      {"binary_cross_entropy", LossKind::kBinaryCrossEntropy, LossType::kBinaryProbabilities,
       "sigmoid", LossKind::kSigmoidCrossEntropy},
      {"mse", LossKind::kSquaredError, LossType::kValues, "identity", LossKind::kSquaredError},
  }};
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
  Require(!conf.balanced(), "balanced needs a job's training data; elsewhere set class_weight");
  Require(!conf.per_pixel() || type_->reads != LossType::kValues,
          "per_pixel needs classes, which {} has not", type_->name);
  if (!conf.class_weight().empty()) {
    Require(type_->reads != LossType::kValues, "class_weight needs classes, which {} has not",
            type_->name);
    class_weights_.push_back(std::make_shared<ClassWeights>(conf));
  }
  Loss::Setup(conf);
  conf_.set_type(std::string(type_->name));
}

Tensor BuiltInLoss::Forward(int flag, const Tensor& prediction, const Tensor& target) {
  const Shape shape = prediction.nDim() == 1 ? AsRows(prediction).shape() : prediction.shape();
  const Tensor given =
      TargetFor(*type_, conf_, target, {shape, prediction.data_type(), prediction.device()});
  Tensor gradient;
  const auto compute = [&](const Tensor& rows, const Tensor& answers, std::optional<int> ignored) {
    Tensor losses =
        ComputeBuiltIn({type_->kind, ignored}, rows, answers, flag == kTrain ? &gradient : nullptr);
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

bool IsBuiltIn(const Loss& loss) {
  return IsExactly<BuiltInLoss, AssumedLoss, SoftmaxCrossEntropy, SigmoidCrossEntropy, CrossEntropy,
                   BinaryCrossEntropy, MSE>(loss);
}

std::shared_ptr<Loss> CreateLoss(const LossConf& conf) {
  auto loss = std::make_shared<BuiltInLoss>(conf.type());
  loss->Setup(conf);
  return loss;
}

}  // namespace singa
