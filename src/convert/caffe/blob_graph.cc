#include "convert/caffe/blob_graph.h"

#include <algorithm>
#include <set>
#include <utility>

#include "model/net/footprint.h"
#include "singa-like/model/registry.h"

namespace singa::caffe {
namespace {

// Hands each value's names out: one to what computes it, and the rest to layers of their own.
class Namer {
 public:
  Namer(size_t values, const std::map<std::string, size_t>& wanted, NetConf* conf)
      : wanted_(values), given_(values), conf_(conf) {
    for (const auto& [name, value] : wanted) {
      if (name.empty()) continue;
      wanted_[value].push_back(name);
      taken_.insert(name);
    }
  }

  const std::string& operator[](size_t value) const { return given_[value]; }
  void Set(size_t value, const std::string& name) { given_[value] = name; }

  /// `own` if that is among the value's names, and else "own/type".
  const std::string& Choose(size_t value, const std::string& own, const std::string& type) {
    std::vector<std::string>& names = wanted_[value];
    return given_[value] = std::erase(names, own) > 0 ? own : Unused(own + '/' + type);
  }

  std::string Unused(const std::string& stem) {
    std::string name = stem;
    int& count = last_count_.try_emplace(stem, 1).first->second;
    while (!taken_.insert(name).second) name = stem + std::to_string(++count);
    return name;
  }

  LayerConf IdentityOf(size_t value) const {
    LayerConf identity;
    identity.set_type("identity");
    identity.add_input(given_[value]);
    return identity;
  }

  /// Adds a copy of `layer` for each name that the value still lacks. Tells whether there was one.
  bool Alias(size_t value, LayerConf layer) {
    for (const std::string& name : wanted_[value]) {
      layer.set_name(name);
      *conf_->add_layer() = layer;
    }
    return !std::exchange(wanted_[value], {}).empty();
  }

 private:
  std::vector<std::vector<std::string>> wanted_;
  std::vector<std::string> given_;
  std::set<std::string> taken_;
  std::map<std::string, int> last_count_;  // By the stem.
  NetConf* conf_;
};

}  // namespace

size_t BlobGraph::AddValue(const Shape& shape) {
  shapes_.push_back(shape);
  return shapes_.size() - 1;
}

size_t BlobGraph::AddInput(const std::string& name, const Shape& shape) {
  return inputs_.emplace_back(name, AddValue(shape)).second;
}

size_t BlobGraph::AddNode(Node node) {
  RequireLayerCount(nodes_.size() + 1);
  std::vector<Shape> shapes;
  shapes.reserve(node.inputs.size());
  for (const size_t input : node.inputs) shapes.push_back(shapes_[input]);
  const auto layer = CreateLayer(node.conf.type());
  layer->ToDevice(dry_);
  layer->Setup(shapes, node.conf);
  for (size_t k = 0; k < layer->output_count(); ++k)
    node.outputs.push_back(AddValue(layer->GetOutputSampleShape(static_cast<int>(k))));
  for (const Tensor& value : layer->param_values()) {
    const ParamInfo info = layer->param_info(node.tensors.size());
    node.tensors[info.role] = info.OnDisk(value);
  }
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

const BlobGraph::Node* BlobGraph::Producer(size_t value) const {
  const auto found = std::ranges::find_if(
      nodes_, [&](const Node& node) { return std::ranges::count(node.outputs, value) > 0; });
  return found == nodes_.end() ? nullptr : &*found;
}

std::optional<size_t> BlobGraph::FindBlob(const std::string& name) const {
  const auto found = blobs_.find(name);
  return found == blobs_.end() ? std::nullopt : std::optional(found->second);
}

void BlobGraph::Write(size_t output, ForeignNet* net) const {
  std::map<std::string, size_t> wanted = blobs_;
  wanted.insert(layers_.begin(), layers_.end());
  Namer names(shapes_.size(), wanted, &net->conf);
  std::optional<size_t> last;  // The value of the last layer so far.
  for (const auto& [name, value] : inputs_) {
    InputConf& input = *net->conf.add_input();
    input.set_name(names.Choose(value, name, "input"));
    input.mutable_shape()->Add(shapes_[value].begin(), shapes_[value].end());
    if (names.Alias(value, names.IdentityOf(value))) last = value;
  }
  for (const Node& node : nodes_) {
    LayerConf conf = node.conf;
    conf.set_name(names.Choose(node.outputs[0], node.origin, conf.type()));
    for (const size_t input : node.inputs) conf.add_input(names[input]);
    if (node.owner) {
      conf.set_share(names[nodes_[*node.owner].outputs[0]]);
      conf.clear_param();
    } else {
      for (const auto& [role, tensor] : node.tensors)
        net->tensors[conf.name() + '.' + role] = tensor.device() == dry_ ? Tensor() : tensor;
    }
    *net->conf.add_layer() = conf;
    last = node.outputs[0];
    // A loss is computed together with these two only if the net ends in them, not in an identity.
    const bool link = conf.type() == "softmax" || conf.type() == "sigmoid";
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      const size_t value = node.outputs[k];
      if (k > 0) names.Set(value, fmt::format("{}:{}", conf.name(), k));
      if (names.Alias(value, link && value == output ? conf : names.IdentityOf(value)))
        last = value;
    }
  }
  if (last == output) return;
  LayerConf& end = *net->conf.add_layer() = names.IdentityOf(output);
  end.set_name(names.Unused("output"));
}

}  // namespace singa::caffe
