#include "singa-like/model/optimizer.h"

#include <cmath>
#include <set>
#include <utility>

#include "core/autograd/node.h"
#include "model/optimizer/param_rules.h"
#include "model/settings.h"

namespace singa {
namespace {

constexpr std::string_view kLeafPrefix = "<leaf> ";

}  // namespace

void Optimizer::Setup(const OptimizerConf& conf) {
  RequireFinite(conf);
  Require(conf.learning_rate() >= 0, "learning_rate must not be negative, got {}",
          conf.learning_rate());
  Require(conf.weight_decay() >= 0, "weight_decay must not be negative, got {}",
          conf.weight_decay());
  Require(!conf.has_clip_norm() || conf.clip_norm() > 0, "clip_norm must be above 0, got {}",
          conf.clip_norm());
  if (conf.has_regularizer()) RequireValid(conf.regularizer());
  if (conf.has_constraint()) RequireValid(conf.constraint());
  conf_ = conf;
  ++revision_;
}

void Optimizer::Register(const std::string& name, const ParamSpec& spec) {
  At(fmt::format("parameter \"{}\"", name), [&] { RequireValid(spec); });
  specs_[name] = spec;
  ++revision_;
}

const ParamSpec& Optimizer::spec(const std::string& name) const {
  const auto found = specs_.find(name);
  return found != specs_.end() ? found->second : ParamSpec::default_instance();
}

void Optimizer::SetLearningRateGenerator(std::function<double(int)> generator) {
  generator_ = std::move(generator);
}

double Optimizer::GetLearningRate(int epoch) const {
  return generator_ ? generator_(epoch) : conf_.learning_rate();
}

void Optimizer::Apply(int epoch, const std::string& name, Tensor& grad, Tensor& value, int step) {
  Apply(epoch, static_cast<float>(GetLearningRate(epoch)), name, grad, value, step);
}

std::string Optimizer::KeyOf(const Tensor& leaf) {
  Require(leaf.requires_grad() && leaf.is_leaf(),
          "an optimizer takes leaves that require a gradient, got {}",
          leaf.requires_grad() ? "the result of an operation" : "a tensor that requires none");
  return fmt::format("{}{}", kLeafPrefix, autograd::IdentityOf(leaf));
}

void Optimizer::Step(const std::vector<Tensor>& leaves, const Progress& progress) {
  const NoGrad untracked;
  std::vector<ParamGradient> params;
  std::set<std::string> seen;
  for (const Tensor& leaf : leaves) {
    const Tensor gradient = leaf.grad().Detach();
    if (leaf.requires_grad() && !seen.insert(KeyOf(leaf)).second) continue;
    if (!gradient.empty()) params.push_back({KeyOf(leaf), leaf.Detach(), gradient});
  }
  Require(!params.empty(),
          "none of the {} tensors has a gradient; differentiate the loss first, and take a "
          "model's parameters after moving or converting it",
          leaves.size());
  const uint64_t before = steps_;
  try {
    BeginStep(progress, params[0].value.device());
    for (const ParamGradient& param : params) LeafSteps(param.name);
    FinishStep(params, {});
    for (const ParamGradient& param : params) ++*LeafSteps(param.name).mutable_data<double>();
  } catch (...) {
    steps_ = before;
    throw;
  }
}

Tensor& Optimizer::LeafSteps(const std::string& key) {
  Tensor& count = leaf_steps_[key];
  if (count.empty()) count = Tensor({1}, kFloat64);
  return count;
}

uint64_t Optimizer::StepOf(const std::string& name) const {
  const auto found = leaf_steps_.find(name);
  return found == leaf_steps_.end() ? steps_
                                    : static_cast<uint64_t>(*found->second.data<double>()) + 1;
}

const RegularizerConf* Optimizer::RegularizerOf(const std::string& name) const {
  if (spec(name).has_regularizer()) return &spec(name).regularizer();
  return conf_.has_regularizer() ? &conf_.regularizer() : nullptr;
}

PowerIteration& Optimizer::IterationOf(const std::string& name) {
  std::shared_ptr<PowerIteration>& iteration = iterations_[name];
  if (!iteration) iteration = std::make_shared<PowerIteration>();
  return *iteration;
}

void Optimizer::Regularize(ParamGradient* param, const Tensor& halted) {
  const ParamSpec& own = spec(param->name);
  if (const RegularizerConf* regularizer = RegularizerOf(param->name)) {
    param->gradient = WithPenalty(*regularizer, own.decay_mult(), param->value, param->gradient,
                                  &IterationOf(param->name), halted);
  }
  if (own.has_constraint() || conf_.has_constraint()) {
    LimitNorm({param, 1},
              (own.has_constraint() ? own.constraint() : conf_.constraint()).threshold(), 0);
  }
}

void Optimizer::ClipGradients(std::span<ParamGradient> params) const {
  if (conf_.has_clip_norm()) LimitNorm(params, conf_.clip_norm(), 1e-6);  // PyTorch's slack.
}

void Optimizer::ApplyRegularizerConstraint(int /*epoch*/, const std::string& name,
                                           const Tensor& value, Tensor& grad, int /*step*/) {
  ParamGradient param = {name, value, grad};
  Regularize(&param, {});
  grad = param.gradient;
}

std::map<std::string, Tensor> Optimizer::State(const std::string& name, const Tensor& value) {
  std::map<std::string, Tensor> state;
  if (name.starts_with(kLeafPrefix)) state["step"] = LeafSteps(name);
  const RegularizerConf* regularizer = RegularizerOf(name);
  if (regularizer != nullptr && IsSpectral(*regularizer))
    state["spectral_vector"] = IterationOf(name).Vector(AsLinearMap(value).input, value);
  return state;
}

void Optimizer::BeginStep(const Progress& progress, const std::shared_ptr<Device>& /*device*/) {
  const double rate = GetLearningRate(progress.epoch) * progress.rate_multiplier;
  Require(std::isfinite(rate) && rate >= 0,
          "the learning rate must be finite and not negative, got {}", rate);
  step_rate_ = rate;
  step_epoch_ = progress.epoch;
  ++steps_;
}

void Optimizer::FinishStep(std::span<ParamGradient> params, const Tensor& halted) {
  if (!halted.empty() && halted.Item() != 0) return;
  ClipGradients(params);
  for (auto& [name, value, gradient] : params) {
    Tensor updated = value;
    Tensor own_gradient = gradient.Clone();  // Apply may write to it, and layers may share one.
    Apply(step_epoch_, static_cast<float>(step_rate_), name, own_gradient, updated,
          static_cast<int>(StepOf(name) - 1));
    if (!updated.SharesMemoryWith(value)) value.CopyData(updated);  // As after w = w − lr·g.
  }
}

}  // namespace singa
