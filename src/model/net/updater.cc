// The members of Net that change its parameters.
#include <utility>

#include "model/access.h"
#include "model/built_in.h"
#include "model/net/parts.h"
#include "model/statistics.h"

namespace singa {

Optimizer* Net::Parts::OptimizerOf(size_t param) const {
  if (!graph.params()[param].learns) return nullptr;
  const auto own = layer_optimizers.find(graph.params()[param].node);
  return own != layer_optimizers.end() ? own->second.get() : optimizer.get();
}

std::vector<Optimizer*> Net::Parts::Optimizers() const {
  std::vector<Optimizer*> all = {optimizer.get()};
  for (const auto& [node, own] : layer_optimizers) all.push_back(own.get());
  return all;
}

void Net::Parts::RequireOptimizer() const {
  Require(optimizer != nullptr, "the net has no optimizer; call Compile first");
}

void Net::Parts::RegisterParams() {
  if (!optimizer) return;
  for (size_t i = 0; i < graph.params().size(); ++i) {
    const Graph::Param& param = graph.params()[i];
    const Graph::Node& node = graph.nodes()[param.node];
    if (node.conf.has_optimizer() && !layer_optimizers.contains(param.node)) {
      layer_optimizers[param.node] = CreateOptimizer(node.conf.optimizer());
    }
    if (param.learns) OptimizerOf(i)->Register(param.name, node.layer->param_specs()[param.index]);
  }
}

void Net::Parts::Advance(const Progress& progress, const std::function<void()>& work) {
  const uint64_t before = optimizer->steps();
  try {
    for (Optimizer* each : Optimizers()) {
      each->set_steps(before);  // The layers' own keep the count of the net's.
      OptimizerAccess::BeginStep(*each, progress, options.device);
    }
    work();
  } catch (...) {
    optimizer->set_steps(before);
    throw;
  }
  forwards = 0;
  ++steps;
}

std::map<std::string, Tensor> Net::Parts::TrainingState() {
  std::map<std::string, Tensor> state;
  const std::vector<Tensor> values = graph.ParamValues();
  for (size_t i = 0; i < values.size(); ++i) {
    const Graph::Param& param = graph.params()[i];
    if (OptimizerOf(i) == nullptr) continue;
    const ParamInfo info = graph.nodes()[param.node].layer->param_info(param.index);
    for (const auto& [role, tensor] : OptimizerOf(i)->State(param.name, values[i])) {
      state[param.name + "/" + role] =
          tensor.shape() == values[i].shape() ? info.OnDisk(tensor) : tensor;
    }
  }
  for (const auto& [i, vector] : constraints.Kept(graph)) {
    state[graph.params()[i].name + "/lipschitz_vector"] = vector;
  }
  return state;
}

void Net::Parts::ApplyUpdate(const std::vector<Tensor>& param_gradients, const Pending& due,
                             const Tensor& halted) {
  const std::vector<Tensor> values = graph.ParamValues();
  // A user's code may throw halfway through the parameters.
  std::vector<std::pair<Tensor, Tensor>> backups;
  if (!IsBuiltIn(*optimizer) || !constraints.projections.empty()) {
    for (const Tensor& value : values) backups.emplace_back(value, value.Clone());
    for (const auto& [name, state] : TrainingState()) backups.emplace_back(state, state.Clone());
  }
  try {
    for (Optimizer* each : Optimizers()) {
      std::vector<ParamGradient> pairs;
      for (size_t i = 0; i < param_gradients.size(); ++i) {
        if (param_gradients[i].empty() || OptimizerOf(i) != each) continue;
        pairs.push_back({graph.params()[i].name, values[i], param_gradients[i]});
      }
      OptimizerAccess::FinishStep(*each, pairs, halted);
    }
    ApplyStatisticUpdates(due.statistics, halted);
    constraints.Apply(graph, due.gains, halted);
  } catch (...) {
    for (auto& [tensor, backup] : backups) tensor.CopyData(backup);
    throw;
  }
}

void Net::Compile(std::shared_ptr<Optimizer> optimizer, std::shared_ptr<Loss> loss) {
  if (optimizer != parts_->optimizer) parts_->layer_optimizers.clear();
  parts_->optimizer = std::move(optimizer);
  parts_->loss = std::move(loss);
  parts_->replayer.reset();
  parts_->RegisterParams();
}

void Net::Update(const Progress& progress) {
  Parts& p = *parts_;
  p.RequireOptimizer();
  Require(p.gradients.has_value(), "Update needs an earlier Backward");
  p.Advance(progress, [&] { p.ApplyUpdate(*p.gradients, p.pending, {}); });
  p.gradients.reset();
  p.pending = {};
}

std::map<std::string, Tensor> Net::TrainingState() const { return parts_->TrainingState(); }

void Net::Freeze(const std::string& pattern) {
  parts_->RequireNoTapes("freeze layers");
  parts_->graph.Freeze(pattern);
  parts_->Invalidate();
}

void Net::SetProjection(const std::string& param, std::function<void(Tensor&)> projection) {
  const size_t index = parts_->graph.FindParam(param);
  Require(parts_->graph.params()[index].learns, "\"{}\" does not learn, so it is never projected",
          param);
  parts_->constraints.projections[index] = std::move(projection);
  if (!parts_->constraints.projections[index]) parts_->constraints.projections.erase(index);
}

}  // namespace singa
