#include "model/net/chains.h"

#include "model/layer/fused.h"
#include "singa-like/model/layer/activation.h"
#include "singa-like/model/layer/clip.h"
#include "singa-like/model/layer/merge.h"

namespace singa {

Chains::Chains(const Graph& graph, size_t output, std::vector<Stage>& stages)
    : graph_(graph), stages_(stages), readers_(graph.values().size()), taken_(stages.size()) {
  for (size_t i = 0; i < stages.size(); ++i) {
    for (const size_t value : stages[i].inputs) readers_[value].push_back(i);
  }
  readers_[output].clear();
}

std::optional<size_t> Chains::OnlyReader(size_t i) const {
  const std::vector<size_t>& readers = readers_[stages_[i].outputs[0]];
  return readers.size() == 1 ? std::optional(readers[0]) : std::nullopt;
}

void Chains::Extend(std::vector<size_t>* chain) const {
  chain->push_back(readers_[stages_[chain->back()].outputs[0]][0]);
}

std::optional<size_t> Chains::TakeAdd(std::vector<size_t>* chain) const {
  const std::optional<size_t> next = OnlyReader(chain->back());
  if (!next || As<Merge>(next) == nullptr || stages_[*next].inputs.size() != 2) return std::nullopt;
  const std::vector<size_t>& terms = stages_[*next].inputs;
  const size_t own = stages_[chain->back()].outputs[0];
  Extend(chain);
  return terms[0] == own ? terms[1] : terms[0];
}

bool Chains::TakeRelu(std::vector<size_t>* chain) const {
  const auto* layer = Next<Activation>(*chain);
  if (layer == nullptr || layer->Mode() != "relu" || layer->Negative_slope() != 0) return false;
  Extend(chain);
  return true;
}

std::optional<std::pair<double, double>> Chains::TakeClip(std::vector<size_t>* chain) const {
  const auto* layer = Next<Clipping>(*chain);
  if (layer == nullptr) return std::nullopt;
  Extend(chain);
  return std::pair(layer->min(), layer->max());
}

std::optional<Pointwise> Chains::TakeFunction(std::vector<size_t>* chain) const {
  const auto* layer = Next<Activation>(*chain);
  const std::optional<Pointwise> function = layer != nullptr ? FunctionOf(*layer) : std::nullopt;
  if (function) Extend(chain);
  return function;
}

void Chains::Replace(const std::vector<size_t>& chain, Stage fused) {
  fused.outputs = stages_[chain.back()].outputs;
  for (const size_t i : chain) {
    taken_[i] = true;
    stages_[i].forward = nullptr;
  }
  stages_[chain.back()] = std::move(fused);
}

}  // namespace singa
