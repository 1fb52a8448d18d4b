#include <optional>

#include "model/net/chains.h"
#include "singa-like/model/layer/batch_norm.h"

namespace singa {
namespace {

// Batch norm, then an add of two inputs, a plain ReLU, or both.
void FuseBatchNorm(size_t first, Chains* chains) {
  auto* norm = chains->As<BatchNorm>(first);
  if (norm == nullptr) return;
  std::vector<size_t> chain = {first};
  Stage fused = chains->stage(first);
  const std::optional<size_t> residual = chains->TakeAdd(&chain);
  const bool add = residual.has_value();
  if (residual) fused.inputs.push_back(*residual);
  const bool relu = chains->TakeRelu(&chain);
  if (chain.size() == 1) return;

  fused.forward = [=](int flag, const std::vector<Tensor>& x) -> std::vector<Tensor> {
    return {norm->ForwardFused(flag, x[0], add ? x[1] : Tensor(), relu)};
  };
  fused.backward = [=](const std::vector<Tensor>& dy) {
    return norm->BackwardFused(dy[0], add, relu);
  };
  chains->Replace(chain, std::move(fused));
}

}  // namespace

void Fuse(const Graph& graph, size_t output, int flag, std::vector<Stage>* stages) {
  Chains chains(graph, output, *stages);
  for (size_t i = 0; i < stages->size(); ++i) {
    if (flag == kEval) FoldIntoWeights(i, &chains);
    FuseBatchNorm(i, &chains);
  }
  std::erase_if(*stages, [](const Stage& stage) { return !stage.forward; });
}

}  // namespace singa
