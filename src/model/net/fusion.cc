#include <map>
#include <optional>

#include "model/layer/fused.h"
#include "model/net/chains.h"
#include "model/net/int8_stage.h"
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
  if (!next || layer == nullptr || !layer->is_planar()) return std::nullopt;
  if (Varies(layer->in_sample_shape())) return std::nullopt;  // A global window would vary too.
  const PoolingSpec spec = layer->SpecFor(WithBatch(1, layer->in_sample_shape()));
  if (!spec.maximum) return std::nullopt;
  chain->push_back(*next);
  return spec;
}

// For training: which convolutions work together with their neighbouring batch norms.
class Handovers {
 public:
  explicit Handovers(Chains& chains) : chains_(chains) {}

  // Notes a convolution that a batch norm reads, before that is fused.
  void Offer(size_t stage) {
    const std::optional<size_t> next = chains_.OnlyReader(stage);
    if (!next || chains_.As<BatchNorm>(next) == nullptr || chains_.HasGain(*next) || !Suits(stage))
      return;
    (from_[*next] = Of(stage))->has_norm_after = true;
  }
  // Fills in the tail of the batch norm's chain.
  void Connect(const BatchNorm& norm, const std::vector<size_t>& chain, BatchNormTail& tail) {
    if (const auto found = from_.find(chain.front()); found != from_.end())
      tail.from = found->second;
    const std::optional<size_t> next = chains_.OnlyReader(chain.back());
    if (tail.add || tail.pooling || chains_.HasGain(chain.front()) || !next || !Suits(*next))
      return;
    if (std::vector after = {*next}; chains_.TakeRelu(&after)) return;  // It takes that instead.
    tail.to = Of(*next);
    tail.to->norm_before = &norm;
    tail.to->limits = tail.limits;
  }

 private:
  bool Suits(size_t stage) const {
    const auto* layer = chains_.As<Convolution>(stage);
    return of_.contains(stage) ||
           (layer != nullptr && layer->is_planar() && !chains_.HasGain(stage) &&
            !Varies(layer->in_sample_shape()) && !chains_.node(stage).conf.has_int8());
  }
  std::shared_ptr<NormHandover> Of(size_t stage) {
    std::shared_ptr<NormHandover>& handover = of_[stage];
    if (handover) return handover;
    handover = std::make_shared<NormHandover>(NormHandover{*chains_.As<Convolution>(stage)});
    Stage fused = chains_.stage(stage);
    fused.handover = handover;
    fused.forward = [handover](int /*flag*/, const std::vector<Tensor>& x) {
      return std::vector{FusedPass::Forward(*handover, x[0])};
    };
    fused.backward = [handover](const std::vector<Tensor>& dy) {
      return FusedPass::Backward(*handover, dy[0]);
    };
    chains_.Replace({stage}, std::move(fused));
    return handover;
  }

  Chains& chains_;
  // By the convolution's stage, and by that of the norm after it.
  std::map<size_t, std::shared_ptr<NormHandover>> of_, from_;
};

// Batch norm, then either an add of two inputs and a plain ReLU, or a ReLU or clip and a max
// pooling. Any of these may be missing.
void FuseBatchNorm(size_t first, Chains* chains, Handovers* handovers) {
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
  if (handovers != nullptr) handovers->Connect(*norm, chain, tail);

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
void FuseRelu(size_t first, Chains* chains) {
  auto* layer = chains->As<Linear>(first);
  if (layer == nullptr || chains->HasGain(first)) return;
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
  Handovers handovers(chains);
  for (size_t i = 0; i < stages->size(); ++i) {
    if (flag == kEval) {
      FoldIntoWeights(i, &chains);
    } else {
      FuseRelu<Dense>(i, &chains);
      FuseRelu<Convolution>(i, &chains);
      handovers.Offer(i);
    }
    FuseBatchNorm(i, &chains, flag == kTrain ? &handovers : nullptr);
  }
  std::erase_if(*stages, [](const Stage& stage) { return !stage.forward; });
  if (flag != kEval) return;
  PassBytes(graph, output, *stages);
  FoldGates(graph, output, *stages);
  ChainAroundDepthwise(graph, output, *stages);
}

}  // namespace singa
