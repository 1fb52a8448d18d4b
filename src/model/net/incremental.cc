// The members of Net that evaluate it incrementally.
#include "model/net/incremental.h"

#include <map>

#include "core/tensor/sparse_ops.h"
#include "model/net/parts.h"

namespace singa {
namespace {

// Calls work(layer) for the feature layer of this name.
template <class Work>
Accumulator WithFeatureLayer(const Graph& graph, const std::string& name, const Work& work) {
  const size_t value = graph.FindValue(name);
  for (const Graph::Node& node : graph.nodes()) {
    if (node.outputs[0] != value) continue;
    return At(node.place, [&] {
      const DiffDense* layer = AsFeatureLayer(graph, node);
      Require(layer != nullptr, "only a diff_dense layer that reads a net's input accumulates");
      return work(*layer);
    });
  }
  Reject("\"{}\" is not the name of a layer; name the diff_dense layer that reads it", name);
}

// One batch for each of the net's inputs: the next of `given` where a layer that has yet to run
// reads it, and else only a shape.
std::vector<Tensor> RemainingInputs(const Graph& graph, const std::vector<Tensor>& given,
                                    const Tensor& like) {
  std::vector<bool> read(graph.values().size());
  for (const Graph::Node& node : graph.nodes()) {
    if (AsFeatureLayer(graph, node) != nullptr) continue;
    for (const size_t value : node.inputs) read[value] = true;
  }
  const Tensor unread = Tensor::Uninitialized({}, like.device(), like.data_type());
  std::vector<Tensor> inputs;
  size_t used = 0;
  for (size_t i = 0; i < graph.input_count(); ++i) {
    const auto& [name, sample, type] = graph.values()[i];
    if (!read[i]) {
      inputs.push_back(Broadcast(unread, WithBatch(like.shape(0), sample)));
      continue;
    }
    Require(used < given.size(), "the rest of the net reads the input \"{}\"; give a batch for it",
            name);
    inputs.push_back(given[used++]);
  }
  Require(used == given.size(), "the rest of the net reads {} inputs, got {}", used, given.size());
  return inputs;
}

}  // namespace

const DiffDense* AsFeatureLayer(const Graph& graph, const Graph::Node& node) {
  return node.inputs[0] < graph.input_count() ? dynamic_cast<const DiffDense*>(node.layer.get())
                                              : nullptr;
}

std::vector<size_t> FeatureNodes(const Graph& graph) {
  std::vector<size_t> nodes;
  for (size_t i = 0; i < graph.nodes().size(); ++i) {
    if (AsFeatureLayer(graph, graph.nodes()[i]) != nullptr) nodes.push_back(i);
  }
  Require(!nodes.empty(), "incremental evaluation needs a diff_dense layer that reads an input");
  return nodes;
}

void RequireSparseReaders(const Graph& graph, size_t input, const Tensor& rows) {
  for (const Graph::Node& node : graph.nodes()) {
    for (const size_t value : node.inputs) {
      if (value != input) continue;
      At(node.place, [&] {
        const DiffDense* layer = AsFeatureLayer(graph, node);
        Require(layer != nullptr, "input \"{}\" has sparse rows, which only diff_dense can read",
                graph.values()[input].name);
        RequireIndices(rows, layer->num_input());
      });
    }
  }
}

Accumulator Net::Accumulate(const std::string& layer, const Tensor& x) const {
  return WithFeatureLayer(parts_->graph, layer,
                          [&](const DiffDense& found) { return found.Refresh(x); });
}

Accumulator Net::Accumulate(const Accumulator& previous, const Tensor& changes) const {
  Require(!previous.value().empty(), "the accumulator is empty; make it from a whole input first");
  return WithFeatureLayer(parts_->graph, previous.layer(),
                          [&](const DiffDense& found) { return found.Update(previous, changes); });
}

Tensor Net::PredictFrom(const std::vector<Accumulator>& accumulators,
                        const std::vector<Tensor>& inputs) const {
  const Graph& graph = parts_->graph;
  const std::vector<size_t> nodes = FeatureNodes(graph);
  Require(accumulators.size() == nodes.size(),
          "expected an accumulator for each of the {} diff_dense layers that read inputs, got {}",
          nodes.size(), accumulators.size());
  const Tensor& first = accumulators[0].value();
  std::map<size_t, Tensor> known;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Graph::Node& node = graph.nodes()[nodes[i]];
    const Tensor& value = known[nodes[i]] = accumulators[i].value();
    At(node.place, [&] {
      accumulators[i].stamp().RequireCurrent(*AsFeatureLayer(graph, node));
      Require(value.shape(0) == first.shape(0),
              "its accumulator has {} samples, but the first has {}", value.shape(0),
              first.shape(0));
    });
  }
  return parts_->predictor.PlanFor(graph.output())
      .Evaluate(parts_->predictor.Conform(RemainingInputs(graph, inputs, first)), known);
}

}  // namespace singa
