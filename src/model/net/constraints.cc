#include "model/net/constraints.h"

#include <cmath>

#include "model/optimizer/param_rules.h"
#include "model/statistics.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

void RaiseGain(size_t param, const Tensor& gain, Gains* gains) {
  Tensor& largest = (*gains)[param];
  largest = largest.empty() ? gain : Maximum(largest, gain);
}

void RequireValidConstraints(const LayerConf& conf, const Layer& layer) {
  if (!conf.has_max_gain() && !conf.has_lipschitz()) return;
  Require(layer.traits().linear_part != nullptr,
          "max_gain and lipschitz are for dense, convolution and batchnorm layers");
  layer.traits().linear_part();  // Which may refuse the input's shape.
  Require(!conf.has_max_gain() || conf.max_gain() > 0, "max_gain must be above 0, got {}",
          conf.max_gain());
  if (!conf.has_lipschitz()) return;
  const double p = conf.lipschitz().p();
  Require(p == 1 || p == 2 || p == HUGE_VAL, "lipschitz.p must be 1, 2 or inf, got {}", p);
  Require(conf.lipschitz().bound() > 0, "needs lipschitz.bound above 0");
}

OperatorNorm* Constraints::NormOf(const Graph& graph, size_t param) {
  const Graph::Param& weight = graph.params()[param];
  const Graph::Node& node = graph.nodes()[weight.node];
  if (weight.index != 0 || !weight.learns || !node.conf.has_lipschitz() ||
      node.conf.has_max_gain()) {
    return nullptr;
  }
  return &norms_.try_emplace(param, *node.layer, node.conf.lipschitz().p()).first->second;
}

std::map<size_t, Tensor> Constraints::Kept(const Graph& graph) {
  std::map<size_t, Tensor> kept;
  for (size_t i = 0; i < graph.params().size(); ++i) {
    OperatorNorm* norm = NormOf(graph, i);
    if (norm != nullptr && !norm->Kept().empty()) kept[i] = norm->Kept();
  }
  return kept;
}

void Constraints::Apply(const Graph& graph, const Gains& gains, const Tensor& halted) {
  std::vector<Tensor> values;
  std::vector<StatisticUpdate> replacements;
  for (size_t i = 0; i < graph.params().size(); ++i) {
    const Graph::Param& param = graph.params()[i];
    const Graph::Node& node = graph.nodes()[param.node];
    const auto index = static_cast<int>(param.index);
    const bool projects = index < node.conf.param_size() && node.conf.param(index).has_projection();
    OperatorNorm* norm = NormOf(graph, i);
    if (!param.learns ||
        !(gains.contains(i) || norm != nullptr || projects || projections.contains(i))) {
      continue;
    }
    if (values.empty()) values = graph.ParamValues();
    Tensor value = values[i];
    if (gains.contains(i)) value = value / Maximum(gains.at(i) / node.conf.max_gain(), 1);
    if (norm != nullptr)
      value = value / Maximum(norm->Measure(halted) / node.conf.lipschitz().bound(), 1);
    if (projects) {
      value = Project(node.conf.param(index).projection(), value,
                      node.layer->param_info(param.index).transposed ? 1 : 0);
    }
    if (projections.contains(i) && (halted.empty() || halted.Item() == 0)) {
      value = value.Clone();
      At(node.place, [&] {
        projections.at(i)(value);
        Require(value.shape() == values[i].shape(), "the projection changed the shape {} to {}",
                values[i].shape(), value.shape());
      });
      value = value.To(values[i].device()).AsType(values[i].data_type());
    }
    if (!value.SharesMemoryWith(values[i])) replacements.push_back({values[i], value, 1});
  }
  ApplyStatisticUpdates(replacements, halted);
}

}  // namespace singa
