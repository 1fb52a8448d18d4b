#include "model/net/updater.h"

#include <algorithm>
#include <utility>

#include "model/access.h"
#include "model/built_in.h"
#include "model/statistics.h"

namespace singa {

void Updater::SetOptimizer(std::shared_ptr<Optimizer> optimizer) {
  if (optimizer != optimizer_) layer_optimizers_.clear();
  optimizer_ = std::move(optimizer);
  Register(0);
}

void Updater::SetProjection(size_t param, std::function<void(Tensor&)> projection) {
  constraints_.projections.erase(param);
  if (projection) constraints_.projections[param] = std::move(projection);
}

uint64_t Updater::revision() const {
  uint64_t sum = 0;
  for (const Optimizer* each : Optimizers()) sum += OptimizerAccess::Revision(*each);
  return sum;
}

std::string Updater::UsersPart() const {
  if (!constraints_.projections.empty()) return "a projection";
  return IsBuiltIn(*optimizer_) ? "" : "the optimizer";
}

Optimizer* Updater::OptimizerOf(size_t param) const {
  if (!graph_.params()[param].learns) return nullptr;
  const auto own = layer_optimizers_.find(graph_.params()[param].node);
  return own != layer_optimizers_.end() ? own->second.get() : optimizer_.get();
}

std::vector<Optimizer*> Updater::Optimizers() const {
  std::vector<Optimizer*> all = {optimizer_.get()};
  for (const auto& [node, own] : layer_optimizers_) all.push_back(own.get());
  return all;
}

void Updater::RequireOptimizer() const {
  Require(optimizer_ != nullptr, "the net has no optimizer; call Compile first");
}

void Updater::Register(size_t first_param) {
  if (!optimizer_) return;
  for (size_t i = first_param; i < graph_.params().size(); ++i) {
    const Graph::Param& param = graph_.params()[i];
    const Graph::Node& node = graph_.nodes()[param.node];
    if (node.conf.has_optimizer() && !layer_optimizers_.contains(param.node)) {
      layer_optimizers_[param.node] = CreateOptimizer(node.conf.optimizer());
    }
    if (param.learns) OptimizerOf(i)->Register(param.name, node.layer->param_specs()[param.index]);
  }
}

void Updater::Advance(const Progress& progress, const std::shared_ptr<Device>& device,
                      const std::function<void()>& work) {
  const uint64_t before = optimizer_->steps();
  try {
    for (Optimizer* each : Optimizers()) {
      each->set_steps(before);  // The layers' own keep the count of the net's.
      OptimizerAccess::BeginStep(*each, progress, device);
    }
    work();
  } catch (...) {
    optimizer_->set_steps(before);
    throw;
  }
}

std::map<std::string, Tensor> Updater::State() {
  std::map<std::string, Tensor> state;
  const std::vector<Tensor> values = graph_.ParamValues();
  for (size_t i = 0; i < values.size(); ++i) {
    const Graph::Param& param = graph_.params()[i];
    if (OptimizerOf(i) == nullptr) continue;
    const ParamInfo info = graph_.nodes()[param.node].layer->param_info(param.index);
    for (const auto& [role, tensor] : OptimizerOf(i)->State(param.name, values[i])) {
      state[param.name + "/" + role] =
          tensor.shape() == values[i].shape() ? info.OnDisk(tensor) : tensor;
    }
  }
  for (const auto& [i, vector] : constraints_.Kept(graph_)) {
    state[graph_.params()[i].name + "/lipschitz_vector"] = vector;
  }
  return state;
}

void Updater::Optimize(const std::vector<Tensor>& values, const std::vector<Tensor>& gradients,
                       const Tensor& halted) {
  for (Optimizer* each : Optimizers()) {
    std::vector<ParamGradient> pairs;
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].empty() || OptimizerOf(i) != each) continue;
      pairs.push_back({graph_.params()[i].name, values[i], gradients[i]});
    }
    OptimizerAccess::FinishStep(*each, pairs, halted);
  }
}

bool Updater::CanUpdateEarly() const {
  constexpr size_t kManyValues = size_t{1} << 22U;
  const auto clips = [](const Optimizer* each) { return each->conf().has_clip_norm(); };
  if (!UsersPart().empty() || std::ranges::any_of(Optimizers(), clips)) return false;
  size_t count = 0;
  for (const Tensor& value : graph_.ParamValues()) count += value.Size();
  return count >= kManyValues;
}

void Updater::UpdateEarly(
    const Tensor& halted,
    const std::function<void(std::function<void(size_t, Tensor)>)>& backward) {
  // Small gradients wait for a large one. A GPU prefers a few long launches.
  const size_t enough = size_t{1} << (halted.device()->is_host() ? 16U : 24U);
  const std::vector<Tensor> values = graph_.ParamValues();
  std::vector<Tensor> waiting(values.size());
  size_t count = 0;
  bool changed = false;
  const auto update = [&] {
    changed = changed || count > 0;
    count = 0;
    Optimize(values, std::exchange(waiting, std::vector<Tensor>(values.size())), halted);
  };
  try {
    backward([&](size_t param, Tensor gradient) {
      count += gradient.Size();
      waiting[param] = std::move(gradient);
      if (count >= enough) update();
    });
    update();
  } catch (Error& error) {
    if (changed) error.AddPlace("in a step that has updated some of the weights already");
    throw;
  }
}

void Updater::Apply(const std::vector<Tensor>& gradients, const Pending& due,
                    const Tensor& halted) {
  const std::vector<Tensor> values = graph_.ParamValues();
  // A user's code may throw halfway through the parameters.
  std::vector<std::pair<Tensor, Tensor>> backups;
  if (!UsersPart().empty()) {
    for (const Tensor& value : values) backups.emplace_back(value, value.Clone());
    for (const auto& [name, state] : State()) backups.emplace_back(state, state.Clone());
  }
  try {
    Optimize(values, gradients, halted);
    ApplyStatisticUpdates(due.statistics, halted);
    constraints_.Apply(graph_, due.gains, halted);
  } catch (...) {
    for (auto& [tensor, backup] : backups) tensor.CopyData(backup);
    throw;
  }
}

}  // namespace singa
