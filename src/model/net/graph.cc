#include "model/net/graph.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/varying_axes.h"
#include "model/access.h"
#include "model/layer/layer_types.h"
#include "model/net/constraints.h"
#include "model/optimizer/param_rules.h"
#include "model/settings.h"
#include "singa-like/core/autograd.h"
#include "singa-like/model/layer/embedding.h"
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

std::optional<DataType> InputType(const InputConf& conf) {
  struct Row {
    std::string_view name;
    std::optional<DataType> type;
  };
  static constexpr auto kTypes = std::to_array<Row>(
      {{"float", {}}, {"int32", kInt}, {"int64", kInt64}, {"uint8", kUChar}, {"bool", kBool}});
  return FindType(kTypes, conf.type(), "input").type;
}

}  // namespace

RandomKey KeyOfLayer(uint64_t seed, size_t node) {
  return {.seed = seed ^ (node + 1) * 0x9E3779B97F4A7C15U};  // 2⁶⁴/φ spreads them over all keys.
}

void Graph::AddInput(const InputConf& conf) {
  const Shape shape(conf.shape().begin(), conf.shape().end());
  Require(!shape.empty() && shape.size() < kMaxRank && Product(WithVarying(shape, 1)) > 0,
          "input \"{}\" needs a shape of 1 to {} sizes above 0, got {}", conf.name(), kMaxRank - 1,
          shape);
  const std::optional<DataType> type = InputType(conf);
  Require(value_by_name_.emplace(conf.name(), values_.size()).second, "two inputs are named \"{}\"",
          conf.name());
  values_.push_back({conf.name(), shape, type});
  ++input_count_;
}

std::string DefaultLayerName(const std::string& type, const std::vector<std::string>& earlier,
                             const std::function<bool(const std::string&)>& taken) {
  const std::string plain = PlainLayerType(type);
  auto count = std::ranges::count(earlier, plain) + 1;
  while (taken(plain + std::to_string(count))) ++count;
  return plain + std::to_string(count);
}

LayerConf Graph::Completed(const Layer* layer, LayerConf conf) const {
  if (layer != nullptr) {
    LayerConf preset = LayerAccess::Preset(*layer);
    preset.MergeFrom(conf);
    conf = std::move(preset);
  }
  if (conf.type().empty() && layer != nullptr)
    conf.set_type(layer->layer_type().empty() ? "layer" : layer->layer_type());
  Require(!conf.type().empty(), "layer {} needs a type",
          conf.has_name() ? '"' + conf.name() + '"' : std::to_string(nodes_.size() + 1));
  if (conf.name().empty()) {
    conf.set_name(DefaultLayerName(conf.type(), plain_types_, [&](const auto& name) {
      return value_by_name_.contains(name);
    }));
  }
  return conf;
}

Layer& Graph::Add(std::shared_ptr<Layer> layer, LayerConf conf, const NetOptions& options,
                  bool blank) {
  conf = Completed(layer.get(), std::move(conf));
  Node node = {std::move(layer),
               conf,
               fmt::format("layer \"{}\" ({})", conf.name(), conf.type()),
               {},
               {},
               {}};
  std::vector<Value> outputs;
  std::optional<size_t> ids;
  At(node.place, [&] {
    if (!node.layer) node.layer = CreateLayer(conf.type());
    Layer& added = *node.layer;
    Require(std::ranges::count(nodes_, node.layer, &Node::layer) == 0,
            "this object is in the net already");
    RequireFitsType(added, conf);
    if (conf.dense_conf().has_tie()) node.conf = conf = WithTiedWeight(conf);
    std::vector<Shape> shapes;
    for (const std::string& name : conf.input()) node.inputs.push_back(FindValue(name));
    if (node.inputs.empty()) {
      Require(!nodes_.empty() || input_count_ == 1, "needs `input`: the net has several");
      node.inputs = {nodes_.empty() ? 0 : output()};
    }
    if (TraitsOf(added).takes_ids && IsUnreadInput(node.inputs[0])) ids = node.inputs[0];
    LayerContext context = {.key = KeyOfLayer(options.seed, nodes_.size())};
    for (const size_t input : node.inputs) {
      const Value& value = values_[input];
      RequireFixedUnlessTaken(added, value.shape);
      Require(!value.type || TraitsOf(added).takes_integers,
              "cannot read \"{}\", which holds {}; it needs floating values", value.name,
              Name(value.type.value_or(kInt)));
      shapes.push_back(value.shape);
      context.input_types.push_back(value.type.value_or(options.data_type));
    }

    // Before Setup for our layers, and after it for those that create their own tensors.
    const auto place = [&] {
      added.AsType(options.data_type);
      added.ToDevice(options.device);
    };
    place();
    LayerAccess::SetContext(added, std::move(context));
    LayerAccess::Setup(added, shapes, conf, blank);
    place();
    Require(std::cmp_less_equal(conf.param_size(), added.param_values().size()),
            "has {} parameters, but {} `param` entries", added.param_values().size(),
            conf.param_size());

    const auto types = TraitsOf(added).output_types;
    for (size_t k = 0; k < added.output_count(); ++k) {
      const std::string name = k == 0 ? conf.name() : fmt::format("{}:{}", conf.name(), k);
      Require(!value_by_name_.contains(name), "the name \"{}\" is taken; give each layer its own",
              name);
      outputs.push_back({name, added.GetOutputSampleShape(static_cast<int>(k))});
      if (k < types.size()) outputs.back().type = types[k];
    }
    AddParams(&node);
  });
  if (ids && !values_[*ids].type) values_[*ids].type = kInt64;
  for (Value& value : outputs) {
    node.outputs.push_back(value_by_name_[value.name] = values_.size());
    values_.push_back(std::move(value));
  }
  plain_types_.push_back(PlainLayerType(conf.type()));
  return *nodes_.emplace_back(std::move(node)).layer;
}

bool Graph::IsUnreadInput(size_t value) const {
  return value < input_count_ &&
         std::ranges::none_of(
             nodes_, [&](const Node& node) { return std::ranges::count(node.inputs, value) > 0; });
}

LayerConf Graph::WithTiedWeight(LayerConf conf) const {
  DenseConf& dense = *conf.mutable_dense_conf();
  const Node& owner = nodes_[FindNode(dense.tie())];
  const auto* embedding = dynamic_cast<const Embedding*>(owner.layer.get());
  if (embedding == nullptr) {
    Reject(R"(tie needs an embedding layer, which "{}" is not; any other matrix is tied by )"
           R"(param {{ tie: "LAYER.weight" }})",
           dense.tie());
  }
  const size_t vocabulary = embedding->weight().shape(0);
  Require(!dense.has_num_output() || dense.num_output() == vocabulary,
          "num_output is {}, but \"{}\" has a vocabulary of {}; leave it out", dense.num_output(),
          dense.tie(), vocabulary);
  Require(!dense.has_weight_filler(), "its weight is that of \"{}\"; set weight_filler there",
          dense.tie());
  dense.set_num_output(vocabulary);
  dense.set_bias_term(dense.has_bias_term() && dense.bias_term());
  (conf.param().empty() ? conf.add_param() : conf.mutable_param(0))
      ->set_tie(params_[owner.params[0]].name);
  Require(conf.has_int8() == owner.conf.has_int8(),
          "int8 must be set for both it and \"{}\", or neither", dense.tie());
  if (conf.has_int8()) {  // The scales come last.
    while (conf.param_size() < (dense.bias_term() ? 3 : 2)) conf.add_param();
    conf.mutable_param()->rbegin()->set_tie(params_[owner.params.back()].name);
  }
  return conf;
}

void Graph::AddParams(Node* node) {
  Layer& layer = *node->layer;
  const LayerConf& conf = node->conf;
  if (conf.has_share()) return ShareParams(node);
  node->owner = nodes_.size();
  const std::vector<ParamSpec> specs = layer.param_specs();
  for (size_t i = 0; i < specs.size(); ++i) {
    const ParamSpec& spec = specs[i];
    RequireValid(spec);
    if (layer.param_info(i).learnable) continue;
    // Caffe's users write a multiplier of 0 here, which is true.
    ParamSpec rest = spec;
    if (conf.has_int8()) rest.clear_tie();
    if (rest.lr_mult() == 0) rest.clear_lr_mult();
    if (rest.decay_mult() == 0) rest.clear_decay_mult();
    RequireOnly(rest, {"name", "filler"}, layer.param_info(i).role + ", which is not learnt");
  }
  RequireValidConstraints(conf, layer);
  if (conf.has_optimizer()) {
    Require(!specs.empty(), "has no parameters for its optimizer; remove it");
    CreateOptimizer(conf.optimizer());
  }
  std::vector<Param> added;
  for (size_t i = 0; i < specs.size(); ++i) {
    const ParamInfo info = layer.param_info(i);
    Require(specs[i].has_tie() || !specs[i].has_tie_transposed(), "tie_transposed needs tie");
    const auto [place, transposed] = specs[i].has_tie()
                                         ? FindTie(layer, i, specs[i])
                                         : std::pair(params_.size() + added.size(), false);
    Require(std::ranges::count(node->params, place) == 0,
            "two of its parameters are tied to \"{}\"; tie one, and use it twice", specs[i].tie());
    node->params.push_back(place);
    node->transposed.push_back(transposed);
    if (specs[i].has_tie()) {
      Require(i > 0 || (!conf.has_max_gain() && !conf.has_lipschitz()),
              "its weight is tied to \"{}\"; set max_gain and lipschitz there", specs[i].tie());
    } else {
      added.push_back({conf.name() + "." + info.role, nodes_.size(), i,
                       info.learnable && specs[i].lr_mult() > 0});
    }
  }
  BindParams(*node, nodes_.size());
  params_.insert(params_.end(), added.begin(), added.end());
}

void Graph::ShareParams(Node* node) const {
  const Node& owner = nodes_[nodes_[FindNode(node->conf.share())].owner];
  RequireOnlyShares(node->conf, owner.conf);
  const std::vector<Tensor> own = node->layer->param_values();
  const std::vector<Tensor> shared = owner.layer->param_values();
  const std::string& name = owner.conf.name();
  Require(!shared.empty(), "cannot share \"{}\", which has no parameters", name);
  Require(shared.size() == own.size(), "has {} parameters, but \"{}\", which it shares, has {}",
          own.size(), name, shared.size());
  for (size_t i = 0; i < shared.size(); ++i) {
    const ParamInfo mine = node->layer->param_info(i);
    const ParamInfo theirs = owner.layer->param_info(i);
    Require(shared[i].shape() == own[i].shape() && theirs.role == mine.role &&
                theirs.transposed == mine.transposed && shared[i].data_type() == own[i].data_type(),
            "its {} {} is not like the {} {} of \"{}\", which it shares", mine.role, own[i].shape(),
            theirs.role, shared[i].shape(), name);
  }
  node->owner = owner.owner;
  node->params = owner.params;
  node->transposed = owner.transposed;
  BindParams(*node, nodes_.size());
}

std::pair<size_t, bool> Graph::FindTie(Layer& layer, size_t i, const ParamSpec& spec) const {
  RequireOnly(spec, {"name", "tie", "tie_transposed"}, "a tied parameter; set it on the other one");
  const size_t place = FindParam(spec.tie());
  Layer& owner = *nodes_[params_[place].node].layer;
  const ParamInfo mine = layer.param_info(i);
  const ParamInfo theirs = owner.param_info(params_[place].index);
  const Tensor other = theirs.OnDisk(owner.param_values()[params_[place].index]);
  const Shape own = mine.OnDisk(layer.param_values()[i]).shape();
  Require(!spec.tie_transposed() || other.nDim() == 2,
          "tie_transposed needs a matrix, but \"{}\" is {}", spec.tie(), other.shape());
  Require(own == (spec.tie_transposed() ? Transpose(other) : other).shape() &&
              mine.learnable == theirs.learnable,
          "its {} {} cannot be tied to {}\"{}\" {}", mine.role, own,
          spec.tie_transposed() ? "the transpose of " : "", spec.tie(), other.shape());
  return {place, (mine.transposed != theirs.transposed) != spec.tie_transposed()};
}

void Graph::BindParams(const Node& node, size_t index) const {
  const GradMode tracked(true);
  for (size_t i = 0; i < node.params.size(); ++i) {
    if (node.params[i] >= params_.size() || params_[node.params[i]].node == index) continue;
    const Param& param = params_[node.params[i]];
    const Tensor leaf = LayerAccess::Leaves(*nodes_[param.node].layer).at(param.index);
    LayerAccess::Bind(*node.layer, i, node.transposed[i] ? Transpose(leaf) : leaf);
  }
}

std::vector<Tensor> Graph::OfParams(
    const std::function<std::vector<Tensor>(Layer&)>& of_layer) const {
  std::vector<Tensor> all;
  all.reserve(params_.size());
  std::vector<Tensor> own;
  for (size_t i = 0; i < params_.size(); ++i) {
    const Param& param = params_[i];
    if (i == 0 || param.node != params_[i - 1].node) own = of_layer(*nodes_[param.node].layer);
    all.push_back(std::move(own.at(param.index)));
  }
  return all;
}

std::vector<Tensor> Graph::ParamValues() const { return OfParams(&Layer::param_values); }
std::vector<Tensor> Graph::ParamLeaves() const { return OfParams(LayerAccess::Leaves); }

void Graph::Freeze(const std::string& pattern) {
  std::vector<std::string> names;
  bool found = false;
  for (Node& node : nodes_) {
    const std::string& name = names.emplace_back(node.conf.name());
    if (name != pattern && fnmatch(pattern.c_str(), name.c_str(), 0) != 0) continue;
    found = node.frozen = nodes_[node.owner].frozen = true;
    for (const size_t param : node.params) params_[param].learns = false;
  }
  if (found) return;
  for (Param& param : params_) {
    if (fnmatch(pattern.c_str(), param.name.c_str(), 0) != 0) continue;
    param.learns = false;
    found = true;
  }
  if (!found)
    Reject("freeze: no layer's name matches \"{}\"; {}", pattern, Suggest(pattern, names));
  frozen_params_.push_back(pattern);
}

void Graph::Reshare() {
  for (size_t i = 0; i < nodes_.size(); ++i) BindParams(nodes_[i], i);
}

std::vector<std::string> Graph::FrozenPatterns() const {
  std::vector<std::string> patterns;
  for (const Node& node : nodes_) {
    if (node.frozen) patterns.push_back(AsPattern(node.conf.name()));
  }
  patterns.insert(patterns.end(), frozen_params_.begin(), frozen_params_.end());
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
