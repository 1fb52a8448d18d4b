#include <algorithm>
#include <optional>

#include "model/built_in.h"
#include "model/net/plan.h"
#include "singa-like/model/layer/activation.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/layer/merge.h"

namespace singa {
namespace {

// Finds the stages that follow one another without anything else reading what passes between them.
class Chains {
 public:
  Chains(const Graph& graph, size_t output, std::vector<Stage>& stages)
      : graph_(graph), stages_(stages), readers_(graph.values().size()), taken_(stages.size()) {
    for (size_t i = 0; i < stages.size(); ++i) {
      for (const size_t value : stages[i].inputs) readers_[value].push_back(i);
    }
    readers_[output].clear();
  }

  // Stage i's layer, if it is exactly a T and not yet part of a chain.
  template <class T>
  T* As(std::optional<size_t> i) const {
    if (!i || taken_[*i]) return nullptr;
    Layer* layer = graph_.nodes()[stages_[*i].node].layer.get();
    return IsExactly<T>(*layer) ? static_cast<T*>(layer) : nullptr;
  }
  std::optional<size_t> OnlyReader(size_t i) const {
    const std::vector<size_t>& readers = readers_[stages_[i].outputs[0]];
    return readers.size() == 1 ? std::optional(readers[0]) : std::nullopt;
  }
  // The chain runs where its last stage did, for by then all its inputs are there.
  void Replace(const std::vector<size_t>& chain, Stage fused) {
    fused.outputs = stages_[chain.back()].outputs;
    for (const size_t i : chain) {
      taken_[i] = true;
      stages_[i].forward = nullptr;
    }
    stages_[chain.back()] = std::move(fused);
  }

 private:
  const Graph& graph_;
  std::vector<Stage>& stages_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<bool> taken_;
};

// Batch norm, then an add of two inputs, a plain ReLU, or both.
void FuseBatchNorm(const std::vector<Stage>& stages, size_t first, Chains* chains) {
  auto* norm = chains->As<BatchNorm>(first);
  if (norm == nullptr) return;
  std::vector<size_t> chain = {first};
  Stage fused = stages[first];

  std::optional<size_t> next = chains->OnlyReader(first);
  const bool add = chains->As<Merge>(next) != nullptr && stages[*next].inputs.size() == 2;
  if (add) {
    const std::vector<size_t>& terms = stages[*next].inputs;
    fused.inputs.push_back(terms[0] == fused.outputs[0] ? terms[1] : terms[0]);
    chain.push_back(*next);
    next = chains->OnlyReader(*next);
  }
  const auto* activation = chains->As<Activation>(next);
  const bool relu =
      activation != nullptr && activation->Mode() == "relu" && activation->Negative_slope() == 0;
  if (relu) chain.push_back(*next);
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

void Fuse(const Graph& graph, size_t output, std::vector<Stage>* stages) {
  Chains chains(graph, output, *stages);
  for (size_t i = 0; i < stages->size(); ++i) FuseBatchNorm(*stages, i, &chains);
  std::erase_if(*stages, [](const Stage& stage) { return !stage.forward; });
}

}  // namespace singa
