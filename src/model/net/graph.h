#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "singa-like/model/net.h"

namespace singa {

class FoldedLayer;

/// A net's structure: layers in an order in which they can run, and the values that pass between
/// them. The first values are the net's inputs.
class Graph {
 public:
  struct Value {
    std::string name;  ///< An input's or a layer's; "layer:k" for a layer's further outputs.
    Shape shape;       ///< Of one sample. Axes may be kVaries.
    /// For integers or booleans. All other values have the net's floating type.
    std::optional<DataType> type = {};
  };
  struct Node {
    std::shared_ptr<Layer> layer;
    LayerConf conf;
    std::string place;  ///< `layer "fc1" (dense)`, for errors.
    std::vector<size_t> inputs, outputs;
    /// For each of the layer's parameters, its place in params().
    std::vector<size_t> params;
    /// And whether it is the transpose of what is there.
    std::vector<bool> transposed = {};
    /// The node that has the parameters: itself, unless it shares another's.
    size_t owner = 0;
    bool frozen = false;
    /// Its weights as evaluation takes them, by the batch norm that is folded in, or null. All
    /// plans share them, and they live as long as one does.
    mutable std::map<const Layer*, std::weak_ptr<FoldedLayer>> folded = {};
  };
  struct Param {
    std::string name;
    size_t node, index;
    /// Whether training changes it.
    bool learns;
  };

  void AddInput(const InputConf& conf);
  /// A layer that fails to be set up is not added. A `blank` one's fillers are not used.
  Layer& Add(std::shared_ptr<Layer> layer, LayerConf conf, const NetOptions& options, bool blank);

  void Freeze(const std::string& pattern);
  /// For each frozen layer, a pattern that matches only it, and then those for parameters.
  std::vector<std::string> FrozenPatterns() const;
  /// Makes layers share their tensors again after these were moved or converted.
  void Reshare();

  size_t input_count() const { return input_count_; }
  const std::vector<Value>& values() const { return values_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Param>& params() const { return params_; }
  std::vector<Tensor> ParamValues() const;
  /// The same as leaves, which receive the gradients of calls in a trace.
  std::vector<Tensor> ParamLeaves() const;
  /// The last layer's (first) output.
  size_t output() const;
  size_t FindValue(const std::string& name) const;
  size_t FindNode(const std::string& name) const;
  size_t FindParam(const std::string& name) const;

 private:
  /// With what `layer`, if there is one, brings along, and with a type and a name.
  LayerConf Completed(const Layer* layer, LayerConf conf) const;
  bool IsUnreadInput(size_t value) const;
  /// The settings of a dense layer, with its `tie` to an embedding spelt out.
  LayerConf WithTiedWeight(LayerConf conf) const;
  void AddParams(Node* node);
  void ShareParams(Node* node) const;
  /// The parameter that `spec` ties the layer's i-th to, and whether it is that one's transpose.
  std::pair<size_t, bool> FindTie(Layer& layer, size_t i, const ParamSpec& spec) const;
  /// Gives node number `index` the memory of those of its parameters that are an earlier one's.
  void BindParams(const Node& node, size_t index) const;
  std::vector<Tensor> OfParams(const std::function<std::vector<Tensor>(Layer&)>& of_layer) const;

  std::vector<Value> values_;
  std::map<std::string, size_t> value_by_name_;
  std::vector<Node> nodes_;
  std::vector<std::string> plain_types_;  // Of the nodes.
  std::vector<Param> params_;
  std::vector<std::string> frozen_params_;  // Patterns.

  size_t input_count_ = 0;
};

/// The type and a count, such as "relu2", for a layer that follows those with the `earlier` types,
/// as PlainLayerType gives them.
std::string DefaultLayerName(const std::string& type, const std::vector<std::string>& earlier,
                             const std::function<bool(const std::string&)>& taken);

/// The key of a net's layer number `node`. Streams count that layer's calls.
RandomKey KeyOfLayer(uint64_t seed, size_t node);

}  // namespace singa
