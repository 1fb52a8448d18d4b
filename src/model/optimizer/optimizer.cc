#include "singa-like/model/optimizer.h"

#include <cmath>
#include <utility>

#include "model/settings.h"

namespace singa {

void Optimizer::Setup(const OptimizerConf& conf) {
  RequireFinite(conf);
  Require(conf.learning_rate() >= 0, "learning_rate must not be negative, got {}",
          conf.learning_rate());
  Require(conf.weight_decay() >= 0, "weight_decay must not be negative, got {}",
          conf.weight_decay());
  conf_ = conf;
  ++revision_;
}

void Optimizer::Register(const std::string& name, const ParamSpec& spec) {
  RequireFinite(spec);
  Require(spec.lr_mult() >= 0 && spec.decay_mult() >= 0,
          "parameter \"{}\": lr_mult and decay_mult must not be negative, got {} and {}", name,
          spec.lr_mult(), spec.decay_mult());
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

std::map<std::string, Tensor> Optimizer::State(const std::string& /*name*/,
                                               const Tensor& /*value*/) {
  return {};
}

void Optimizer::BeginStep(const Progress& progress, const std::shared_ptr<Device>& /*device*/) {
  const double rate = GetLearningRate(progress.epoch) * progress.rate_multiplier;
  Require(std::isfinite(rate) && rate >= 0,
          "the learning rate must be finite and not negative, got {}", rate);
  step_rate_ = rate;
  step_epoch_ = progress.epoch;
  ++steps_;
}

// Apply is a user's code, which may throw halfway through the parameters.
void Optimizer::FinishStep(std::span<ParamGradient> params, const Tensor& halted) {
  if (!halted.empty() && halted.Item() != 0) return;
  std::vector<std::pair<Tensor, Tensor>> backups;
  try {
    for (auto& [name, value, gradient] : params) {
      backups.emplace_back(value, value.Clone());
      for (const auto& [slot, state] : State(name, value))
        backups.emplace_back(state, state.Clone());
      Tensor updated = value;
      Tensor own_gradient = gradient.Clone();  // Apply may write to it, and layers may share one.
      Apply(step_epoch_, static_cast<float>(step_rate_), name, own_gradient, updated,
            static_cast<int>(steps_ - 1));
      if (!updated.SharesMemoryWith(value)) value.CopyData(updated);  // As after w = w − lr·g.
    }
  } catch (...) {
    for (auto& [tensor, backup] : backups) tensor.CopyData(backup);
    throw;
  }
}

}  // namespace singa
