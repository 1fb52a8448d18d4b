#include <algorithm>
#include <array>
#include <utility>

#include "core/tensor/training_ops.h"
#include "model/built_in.h"
#include "model/optimizer/param_rules.h"
#include "model/settings.h"
#include "singa-like/model/optimizer.h"

namespace singa {
namespace {

struct OptimizerType {
  std::string_view name;
  UpdateRule rule;
  std::vector<std::string_view> settings;      // Beside those that all have.
  std::array<const char*, kMaxStates> states;  // PyTorch's names.
};

const OptimizerType& FindOptimizer(const std::string& name) {
  static const std::vector<OptimizerType> types = {
      {"sgd", UpdateRule::kMomentum, {"momentum"}, {"momentum_buffer"}},
      {"nesterov", UpdateRule::kNesterov, {"momentum"}, {"momentum_buffer"}},
      {"adam", UpdateRule::kAdam, {"beta_1", "beta_2", "delta"}, {"exp_avg", "exp_avg_sq"}},
      {"adamw", UpdateRule::kAdamW, {"beta_1", "beta_2", "delta"}, {"exp_avg", "exp_avg_sq"}},
      {"amsgrad",
       UpdateRule::kAmsGrad,
       {"beta_1", "beta_2", "delta"},
       {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"}},
      {"adagrad", UpdateRule::kAdagrad, {"delta"}, {"sum"}},
      {"rmsprop",
       UpdateRule::kRmsProp,
       {"rho", "momentum", "delta"},
       {"square_avg", "momentum_buffer"}},
  };
  return FindType(types, name, "optimizer");
}

UpdateSettings SettingsOf(const OptimizerConf& conf) {
  UpdateSettings settings = {FindOptimizer(conf.type()).rule, conf.momentum(), conf.beta_1(),
                             conf.beta_2(), conf.delta()};
  if (settings.rule == UpdateRule::kNesterov && !conf.has_momentum()) settings.momentum = 0.9;
  if (settings.rule == UpdateRule::kMomentum && settings.momentum == 0)
    settings.rule = UpdateRule::kSgd;
  if (settings.rule == UpdateRule::kAdagrad && !conf.has_delta()) settings.delta = 1e-10;
  if (settings.rule == UpdateRule::kRmsProp) settings.beta_2 = conf.rho();
  return settings;
}

void SetClock(uint64_t step, double rate, const std::shared_ptr<Device>& device, Tensor* clock) {
  if (clock->device() != device) *clock = Tensor::Uninitialized({kClockEntries}, device, kFloat64);
  std::array<double, kClockEntries> entries = {};
  entries[kClockStep] = static_cast<double>(step);
  entries[kClockRate] = rate;
  clock->CopyDataFromHostPtr(entries.data(), entries.size());
}

}  // namespace

BuiltInOptimizer::BuiltInOptimizer(const std::string& type) {
  conf_.set_type(std::string(FindOptimizer(type).name));
}

void BuiltInOptimizer::Setup(const OptimizerConf& conf) {
  const OptimizerType& type = FindOptimizer(conf_.type());
  Require(!conf.has_type() || ToLower(conf.type()) == type.name,
          "this optimizer is {}, but its settings say {}; use CreateOptimizer", type.name,
          conf.type());
  std::vector<std::string_view> used = {"type",      "learning_rate", "weight_decay",
                                        "clip_norm", "regularizer",   "constraint"};
  used.insert(used.end(), type.settings.begin(), type.settings.end());
  RequireOnly(conf, used, fmt::format("the {} optimizer", type.name));
  RequireFraction("momentum", conf.momentum());
  RequireFraction("rho", conf.rho());
  RequireFraction("beta_1", conf.beta_1());
  RequireFraction("beta_2", conf.beta_2());
  Require(conf.delta() > 0, "delta must be above 0, got {}", conf.delta());
  Optimizer::Setup(conf);
  conf_.set_type(std::string(type.name));
}

void BuiltInOptimizer::SetMomentumGenerator(std::function<double(int)> generator) {
  Require(std::ranges::count(FindOptimizer(conf_.type()).settings, "momentum") > 0,
          "the {} optimizer has no momentum", conf_.type());
  momentum_generator_ = std::move(generator);
  GenerateMomentum(static_cast<int>(steps()));  // State tells by it what there is to keep.
}

void BuiltInOptimizer::GenerateMomentum(int step) {
  if (!momentum_generator_) return;
  const double momentum = momentum_generator_(step);
  Require(0 <= momentum && momentum < 1, "momentum must be in [0, 1), got {} for step {}", momentum,
          step);
  if (!conf_.has_momentum() || conf_.momentum() != momentum) ++revision_;
  conf_.set_momentum(momentum);
}

BuiltInOptimizer::Kept& BuiltInOptimizer::KeptFor(const std::string& name, const Tensor& value) {
  Kept& kept = kept_[name];
  kept.state.resize(StateCount(SettingsOf(conf_).rule));
  for (Tensor& state : kept.state) {
    if (state.device() == value.device() && state.data_type() == value.data_type() &&
        state.shape() == value.shape() && state.has_strides(value.stride())) {
      continue;
    }
    Require(
        state.empty() || state.shape() == value.shape(),
        "the optimizer knows \"{}\" with the shape {}, got {}; give each parameter its own name",
        name, state.shape(), value.shape());
    Tensor fresh = Tensor::UninitializedLike(value);
    state.empty() ? fresh.SetValue(0) : fresh.CopyData(state);
    state = fresh;
    ++revision_;
  }
  return kept;
}

std::map<std::string, Tensor> BuiltInOptimizer::State(const std::string& name,
                                                      const Tensor& value) {
  std::map<std::string, Tensor> named = Optimizer::State(name, value);
  const std::vector<Tensor>& state = KeptFor(name, value).state;
  for (size_t i = 0; i < state.size(); ++i) named[FindOptimizer(conf_.type()).states[i]] = state[i];
  return named;
}

void BuiltInOptimizer::UpdateAll(std::span<ParamGradient> params, const Tensor& clock,
                                 const Tensor& halted) {
  for (ParamGradient& param : params) Regularize(&param, halted);
  ClipGradients(params);
  const bool usual_decay = conf_.type() == "adamw" && !conf_.has_weight_decay();
  std::map<uint64_t, std::vector<UpdateItem>> by_step;  // A leaf may have missed some.
  for (const auto& [name, value, gradient] : params) {
    UpdateItem& item = by_step[StepOf(name)].emplace_back(UpdateItem{value, gradient});
    std::ranges::copy(KeptFor(name, value).state, item.state.begin());
    item.rate = spec(name).lr_mult();
    item.decay = (usual_decay ? 0.01 : conf_.weight_decay()) * spec(name).decay_mult();
  }
  for (auto& [step, items] : by_step) {
    Tensor own_clock;
    if (step != steps()) SetClock(step, step_rate_, items[0].value.device(), &own_clock);
    Update(SettingsOf(conf_), items, step == steps() ? clock : own_clock, halted);
  }
}

void BuiltInOptimizer::Apply(int /*epoch*/, float lr, const std::string& name, Tensor& grad,
                             Tensor& value, int step) {
  if (grad.empty()) return;  // A running statistic's.
  Require(!value.empty(), "the parameter \"{}\" is an empty tensor", name);
  GenerateMomentum(step);
  Kept& kept = KeptFor(name, value);
  Tensor clock;
  SetClock(kept.applied + 1, lr, value.device(), &clock);
  ParamGradient param = {name, value, grad};
  UpdateAll({&param, 1}, clock, {});
  if (spec(name).has_projection()) {
    value.CopyData(Project(spec(name).projection(), value, value.nDim() == 2 ? 1 : 0));
  }
  ++kept.applied;
}

void BuiltInOptimizer::BeginStep(const Progress& progress, const std::shared_ptr<Device>& device) {
  GenerateMomentum(static_cast<int>(steps()));
  Optimizer::BeginStep(progress, device);
  if (clock_.device() != device) ++revision_;
  SetClock(steps(), step_rate_, device, &clock_);
}

void BuiltInOptimizer::FinishStep(std::span<ParamGradient> params, const Tensor& halted) {
  // A subclass may have an Apply of its own.
  IsBuiltIn(*this) ? UpdateAll(params, clock_, halted) : Optimizer::FinishStep(params, halted);
}

bool IsBuiltIn(const Optimizer& optimizer) {
  return IsExactly<BuiltInOptimizer, SGD, Nesterov, Adam, AdaGrad, RMSProp, AMSGrad, AdamW>(
      optimizer);
}

std::shared_ptr<Optimizer> CreateOptimizer(const OptimizerConf& conf) {
  auto optimizer = std::make_shared<BuiltInOptimizer>(conf.type());
  optimizer->Setup(conf);
  return optimizer;
}

}  // namespace singa
