#include <optional>

#include "model/layer/fused.h"
#include "model/net/chains.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/layer/convolution.h"
#include "singa-like/model/layer/dense.h"
#include "singa-like/model/layer/pooling.h"

namespace singa {
namespace {

// Extends a chain by the only reader of its last stage, if that is a max pooling.
std::optional<PoolingSpec> TakeMaxPooling(const Chains& chains, std::vector<size_t>* chain) {
  const std::optional<size_t> next = chains.OnlyReader(chain->back());
  const auto* layer = chains.As<Pooling>(next);
  if (!next || layer == nullptr) return std::nullopt;
  if (Varies(layer->in_sample_shape())) return std::nullopt;  // A global window would vary too.
  const PoolingSpec spec = layer->SpecFor(WithBatch(1, layer->in_sample_shape()));
  if (!spec.maximum) return std::nullopt;
  chain->push_back(*next);
  return spec;
}

// Batch norm, then either an add of two inputs and a plain ReLU, or a ReLU or clip and a max
// pooling. Any of these may be missing.
void FuseBatchNorm(size_t first, Chains* chains) {
  auto* norm = chains->As<BatchNorm>(first);
  if (norm == nullptr) return;
  std::vector<size_t> chain = {first};
  Stage fused = chains->stage(first);
  BatchNormTail tail;
  if (const auto residual = chains->TakeAdd(&chain)) {
    tail.add = true;
    fused.inputs.push_back(*residual);
  }
  if (chains->TakeRelu(&chain)) {
    tail.limits = Limits::Relu();
  } else if (const auto bounds = tail.add ? std::nullopt : chains->TakeClip(&chain)) {
    tail.limits = {bounds->first, bounds->second};
  }
  if (!tail.add) tail.pooling = TakeMaxPooling(*chains, &chain);
  if (chain.size() == 1) return;

  fused.forward = [=](int flag, const std::vector<Tensor>& x) -> std::vector<Tensor> {
    return {FusedPass::Forward(*norm, flag, x, tail)};
  };
  fused.backward = [=](const std::vector<Tensor>& dy) {
    return FusedPass::Backward(*norm, dy[0], tail);
  };
  chains->Replace(chain, std::move(fused));
}

// For training: a dense layer or a convolution, and a plain ReLU that shares its bias's pass.
template <class Linear>
void FuseRelu(const Graph& graph, size_t first, Chains* chains) {
  auto* layer = chains->As<Linear>(first);
  // A gain is measured on the output before the ReLU.
  if (layer == nullptr || graph.nodes()[chains->node(first).owner].conf.has_max_gain()) return;
  std::vector<size_t> chain = {first};
  if (!chains->TakeRelu(&chain)) return;
  Stage fused = chains->stage(first);
  fused.forward = [=](int /*flag*/, const std::vector<Tensor>& x) -> std::vector<Tensor> {
    return {FusedPass::ForwardRectified(*layer, x[0])};
  };
  fused.backward = [=](const std::vector<Tensor>& dy) {
    return FusedPass::BackwardRectified(*layer, dy[0]);
  };
  chains->Replace(chain, std::move(fused));
}

}  // namespace

void Fuse(const Graph& graph, size_t output, int flag, std::vector<Stage>* stages) {
  Chains chains(graph, output, *stages);
  for (size_t i = 0; i < stages->size(); ++i) {
    if (flag == kEval) {
      FoldIntoWeights(i, &chains);
    } else {
      FuseRelu<Dense>(graph, i, &chains);
      FuseRelu<Convolution>(graph, i, &chains);
    }
    FuseBatchNorm(i, &chains);
  }
  std::erase_if(*stages, [](const Stage& stage) { return !stage.forward; });
}

}  // namespace singa
