#pragma once

#include <functional>
#include <map>

#include "model/net/graph.h"
#include "model/optimizer/operator_norm.h"

namespace singa {

/// Each max_gain weight's largest gain since its last update, by its place among the parameters.
using Gains = std::map<size_t, Tensor>;

void RaiseGain(size_t param, const Tensor& gain, Gains* gains);

/// Rejects a max_gain or lipschitz setting that cannot work on this layer.
void RequireValidConstraints(const LayerConf& conf, const Layer& layer);

/// What follows each optimizer step: max_gain or lipschitz, then the projections.
class Constraints {
 public:
  /// Changes nothing if `halted`, one float64 or empty, is set.
  void Apply(const Graph& graph, const Gains& gains, const Tensor& halted);
  /// Live views of what is kept between steps, by parameter.
  std::map<size_t, Tensor> Kept(const Graph& graph);

  /// A user's projections, by parameter.
  std::map<size_t, std::function<void(Tensor&)>> projections;

 private:
  /// Null unless the parameter is a weight under lipschitz.
  OperatorNorm* NormOf(const Graph& graph, size_t param);

  std::map<size_t, OperatorNorm> norms_;
};

}  // namespace singa
