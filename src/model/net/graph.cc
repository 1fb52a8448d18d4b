#include "model/net/graph.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "model/access.h"
#include "model/layer/layer_types.h"
#include "model/net/constraints.h"
#include "model/optimizer/param_rules.h"
#include "model/settings.h"
#include "singa-like/model/registry.h"

namespace singa {
namespace {

/// The fillers in a layer's own settings, by their fields' names.
std::map<std::string, std::string> FillersOf(const google::protobuf::Message& conf) {
  std::map<std::string, std::string> fillers;
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  conf.GetReflection()->ListFields(conf, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr || field->is_repeated()) continue;
    const auto& inner = conf.GetReflection()->GetMessage(conf, field);
    if (field->message_type() == FillerConf::descriptor()) {
      fillers[std::string(field->name())] = inner.SerializeAsString();
    } else {
      fillers.merge(FillersOf(inner));
    }
  }
  return fillers;
}

/// A layer that shares parameters may repeat their owner's fillers, but has no say in them.
void RequireOnlyShares(const LayerConf& conf, const LayerConf& owner) {
  Require(conf.param().empty() && !conf.has_optimizer() && !conf.has_max_gain() &&
              !conf.has_lipschitz(),
          "shares the parameters of \"{}\"; set param, optimizer, max_gain and lipschitz there",
          conf.share());
  std::map<std::string, std::string> owners = FillersOf(owner);
  for (const auto& [field, filler] : FillersOf(conf)) {
    Require(filler == owners[field], "shares the parameters of \"{}\"; set {} there", owner.name(),
            field);
  }
}

}  // namespace

RandomKey KeyOfLayer(uint64_t seed, size_t node) {
  return {.seed = seed ^ (node + 1) * 0x9E3779B97F4A7C15U};  // 2⁶⁴/φ spreads them over all keys.
}

void Graph::AddInput(const InputConf& conf) {
  const Shape shape(conf.shape().begin(), conf.shape().end());
  Require(!shape.empty() && shape.size() < kMaxRank && Product(shape) > 0,
          "input \"{}\" needs a shape of 1 to {} sizes above 0, got {}", conf.name(), kMaxRank - 1,
          shape);
  Require(value_by_name_.emplace(conf.name(), values_.size()).second, "two inputs are named \"{}\"",
          conf.name());
  values_.push_back({conf.name(), shape});
  ++input_count_;
}

std::string DefaultLayerName(const std::string& type, const std::vector<std::string>& earlier,
                             const std::function<bool(const std::string&)>& taken) {
  const std::string plain = PlainLayerType(type);
  auto count = std::ranges::count(earlier, plain) + 1;
  while (taken(plain + std::to_string(count))) ++count;
  return plain + std::to_string(count);
}

Layer& Graph::Add(std::shared_ptr<Layer> layer, LayerConf conf, const NetOptions& options,
                  bool blank) {
  if (conf.type().empty() && layer)
    conf.set_type(layer->layer_type().empty() ? "layer" : layer->layer_type());
  Require(!conf.type().empty(), "layer {} needs a type",
          conf.has_name() ? '"' + conf.name() + '"' : std::to_string(nodes_.size() + 1));
  if (conf.name().empty()) {
    conf.set_name(DefaultLayerName(conf.type(), plain_types_, [&](const auto& name) {
      return value_by_name_.contains(name);
    }));
  }

  Node node = {std::move(layer),
               conf,
               fmt::format("layer \"{}\" ({})", conf.name(), conf.type()),
               {},
               {},
               {}};
  std::vector<Value> outputs;
  At(node.place, [&] {
    if (!node.layer) node.layer = CreateLayer(conf.type());
    Layer& added = *node.layer;
    Require(std::ranges::count(nodes_, node.layer, &Node::layer) == 0,
            "this object is in the net already");
    RequireFitsType(conf);
    std::vector<Shape> shapes;
    for (const std::string& name : conf.input()) node.inputs.push_back(FindValue(name));
    if (node.inputs.empty()) {
      Require(!nodes_.empty() || input_count_ == 1, "needs `input`: the net has several");
      node.inputs = {nodes_.empty() ? 0 : output()};
    }
    shapes.reserve(node.inputs.size());
    for (const size_t input : node.inputs) shapes.push_back(values_[input].shape);

    // Before Setup for our layers, and after it for those that create their own tensors.
    const auto place = [&] {
      added.AsType(options.data_type);
      added.ToDevice(options.device);
    };
    place();
    LayerAccess::SetContext(added, {KeyOfLayer(options.seed, nodes_.size())});
    LayerAccess::Setup(added, shapes, conf, blank);
    place();
    Require(std::cmp_less_equal(conf.param_size(), added.param_values().size()),
            "has {} parameters, but {} `param` entries", added.param_values().size(),
            conf.param_size());

    for (size_t k = 0; k < added.output_count(); ++k) {
      const std::string name = k == 0 ? conf.name() : fmt::format("{}:{}", conf.name(), k);
      Require(!value_by_name_.contains(name), "the name \"{}\" is taken; give each layer its own",
              name);
      outputs.push_back({name, added.GetOutputSampleShape(static_cast<int>(k))});
    }
    AddParams(&node);
  });
  for (Value& value : outputs) {
    node.outputs.push_back(value_by_name_[value.name] = values_.size());
    values_.push_back(std::move(value));
  }
  plain_types_.push_back(PlainLayerType(conf.type()));
  return *nodes_.emplace_back(std::move(node)).layer;
}

void Graph::AddParams(Node* node) {
  Layer& layer = *node->layer;
  const LayerConf& conf = node->conf;
  if (conf.has_share()) {
    node->owner = nodes_[FindNode(conf.share())].owner;
    RequireOnlyShares(conf, nodes_[node->owner].conf);
    LayerAccess::ShareParams(layer, *nodes_[node->owner].layer);
    node->params = nodes_[node->owner].params;
    return;
  }
  node->owner = nodes_.size();
  const std::vector<ParamSpec> specs = layer.param_specs();
  for (size_t i = 0; i < specs.size(); ++i) {
    const ParamSpec& spec = specs[i];
    RequireValid(spec);
    if (layer.param_info(i).learnable) continue;
    // Caffe's users write a multiplier of 0 here, which is true.
    ParamSpec rest = spec;
    if (rest.lr_mult() == 0) rest.clear_lr_mult();
    if (rest.decay_mult() == 0) rest.clear_decay_mult();
    RequireOnly(rest, {"name", "filler"}, layer.param_info(i).role + ", which is not learnt");
  }
  RequireValidConstraints(conf, layer);
  if (conf.has_optimizer()) {
    Require(!specs.empty(), "has no parameters for its optimizer; remove it");
    CreateOptimizer(conf.optimizer());
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    const ParamInfo info = layer.param_info(i);
    node->params.push_back(params_.size());
    params_.push_back({node->conf.name() + "." + info.role, nodes_.size(), i,
                       info.learnable && specs[i].lr_mult() > 0});
  }
}

std::vector<Tensor> Graph::ParamValues() const {
  std::vector<Tensor> values(params_.size());
  for (const Node& node : nodes_) {
    if (node.params.empty() || node.conf.has_share()) continue;
    const std::vector<Tensor> own = node.layer->param_values();
    for (size_t i = 0; i < node.params.size(); ++i) values[node.params[i]] = own.at(i);
  }
  return values;
}

void Graph::Freeze(const std::string& pattern) {
  std::vector<std::string> names;
  bool found = false;
  for (Node& node : nodes_) {
    const std::string& name = names.emplace_back(node.conf.name());
    if (name != pattern && fnmatch(pattern.c_str(), name.c_str(), 0) != 0) continue;
    found = node.frozen = nodes_[node.owner].frozen = true;
    for (const size_t param : node.params) params_[param].learns = false;
  }
  if (!found)
    Reject("freeze: no layer's name matches \"{}\"; {}", pattern, Suggest(pattern, names));
}

void Graph::Reshare() {
  for (const Node& node : nodes_) {
    if (node.conf.has_share()) LayerAccess::ShareParams(*node.layer, *nodes_[node.owner].layer);
  }
}

std::vector<std::string> Graph::FrozenPatterns() const {
  std::vector<std::string> patterns;
  for (const Node& node : nodes_) {
    if (!node.frozen) continue;
    std::string& pattern = patterns.emplace_back();
    for (const char letter : node.conf.name()) {
      if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
      pattern += letter;
    }
  }
  return patterns;
}

size_t Graph::FindNode(const std::string& name) const {
  const size_t value = FindValue(name);
  const auto found =
      std::ranges::find(nodes_, value, [](const Node& node) { return node.outputs[0]; });
  Require(found != nodes_.end(), "\"{}\" is not the name of a layer", name);
  return found - nodes_.begin();
}

size_t Graph::FindParam(const std::string& name) const {
  std::vector<std::string> names;
  for (const Param& param : params_) {
    if (param.name == name) return names.size();
    names.push_back(param.name);
  }
  Reject("no parameter is named \"{}\"; {}", name, Suggest(name, names));
}

size_t Graph::output() const {
  Require(!nodes_.empty(), "the net has no layers");
  return nodes_.back().outputs.at(0);
}

size_t Graph::FindValue(const std::string& name) const {
  const auto found = value_by_name_.find(name.ends_with(":0") && !value_by_name_.contains(name)
                                             ? name.substr(0, name.size() - 2)
                                             : name);
  if (found != value_by_name_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(values_.size());
  for (const Value& value : values_) names.push_back(value.name);
  Reject("no earlier layer or input is named \"{}\"; {}", name, Suggest(name, names));
}

}  // namespace singa
