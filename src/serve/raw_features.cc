#include "serve/raw_features.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/sparse_ops.h"
#include "model/net/access.h"
#include "model/net/graph.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/dense.h"

namespace singa {

std::set<std::string> ReadersOfRawFeatures(const Net& net) {
  const Graph& graph = NetAccess::GraphOf(net);
  std::set<size_t> raw;
  for (size_t i = 0; i < graph.input_count(); ++i) {
    if (graph.values()[i].shape.size() < 3) raw.insert(i);
  }
  std::set<std::string> readers;
  for (const Graph::Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.inputs, [&](size_t value) { return raw.contains(value); }))
      continue;
    if (node.params.empty()) raw.insert(node.outputs.begin(), node.outputs.end());
    if (dynamic_cast<const Dense*>(node.layer.get()) != nullptr) readers.insert(node.layer->name());
  }
  return readers;
}

void FeatureSizes::Add(const Tensor& x) {
  const auto note = [&](size_t index, double value) {
    if (value != 0) largest_[index] = std::max(largest_[index], std::abs(value));
  };
  if (IsSparse(x)) {
    const Tensor rows = Contiguous(x.ToHost());
    for (size_t n = 0; n < rows.shape(0); ++n) {
      for (const Feature& feature : FeaturesOf(rows, n)) note(feature.index, feature.value);
    }
    return;
  }
  const Tensor rows = Reshape(x, {x.Size() / x.shape().back(), x.shape().back()});
  for (size_t i = 0; const double size : Max(Abs(rows.AsType(kFloat64)), 0).ToVector<double>())
    note(i++, size);
}

bool FeatureSizes::AreAlike() const {
  std::vector<double> sizes;
  sizes.reserve(largest_.size());
  for (const auto& [index, size] : largest_) sizes.push_back(size);
  std::ranges::sort(sizes);
  return !sizes.empty() && sizes.back() <= 16 * sizes[sizes.size() / 10];
}

}  // namespace singa
