// Reads an ONNX file, and converts the nodes that its outputs need, in their order.
#include <algorithm>
#include <ranges>
#include <utility>

#include "convert/foreign_net.h"
#include "convert/onnx/import_graph.h"
#include "convert/onnx/import_info.h"
#include "convert/onnx/import_limits.h"
#include "convert/onnx/import_ops.h"
#include "io/file.h"
#include "io/proto_binary.h"

namespace singa {
namespace onnx_import {
namespace {

// Older ops broadcast by other rules.
constexpr int64_t kOldestOpset = 7;

void RequireShortName(const std::string& name) {
  Require(name.size() <= kMaxNameBytes, "a name has {} bytes, but the limit is {}", name.size(),
          kMaxNameBytes);
}

void RequireWithinLimits(const onnx::GraphProto& graph) {
  Require(graph.node_size() <= kMaxNodes, "the graph has {} nodes, but the limit is {}",
          graph.node_size(), kMaxNodes);
  RequireShortList(std::max(graph.input_size(), graph.output_size()), "inputs or outputs");
  for (const onnx::NodeProto& node : graph.node()) {
    RequireShortName(node.name());
    RequireShortName(node.op_type());
    std::ranges::for_each(node.input(), RequireShortName);
    std::ranges::for_each(node.output(), RequireShortName);
    RequireShortList(std::max({node.input_size(), node.output_size(), node.attribute_size()}),
                     "inputs, outputs or attributes in a node");
    for (const onnx::AttributeProto& attribute : node.attribute())
      RequireWithinLimits(attribute.g());
  }
}

onnx::ModelProto ParseModel(const std::string& bytes) {
  onnx::ModelProto model;
  Require(ParseProtoBytes(bytes, &model) && model.has_graph() && model.opset_import_size() > 0,
          "this is not a whole ONNX model; the file is cut short, corrupt or of another kind");
  Require(model.graph().output_size() > 0, "the graph has no output");
  for (const auto& output : model.graph().output())
    Require(!output.name().empty(), "an output of the graph has no name");
  RequireWithinLimits(model.graph());
  InlineFunctions(&model);
  RequireWithinLimits(model.graph());
  return model;
}

int64_t OpsetOf(const onnx::ModelProto& model) {
  for (const auto& opset : model.opset_import()) {
    if (!opset.domain().empty() && opset.domain() != "ai.onnx") continue;
    Require(opset.version() >= kOldestOpset,
            "its opset is {}, but the oldest that can be read is {}; export it with a newer one",
            opset.version(), kOldestOpset);
    return opset.version();
  }
  Reject("it names no version of ONNX's own ops; the file is cut short, or uses none of them");
}

// The nodes that the outputs need, in order. Fills in the producers and the readers.
std::vector<const onnx::NodeProto*> NeededNodes(const onnx::GraphProto& graph, Conversion* state) {
  for (const auto& output : graph.output()) state->readers[output.name()].push_back(nullptr);
  std::vector<const onnx::NodeProto*> nodes;
  for (const onnx::NodeProto& node : std::views::reverse(graph.node())) {
    const auto read = [&](const std::string& name) { return state->readers.contains(name); };
    if (std::ranges::none_of(node.output(), read)) continue;
    nodes.push_back(&node);
    for (const std::string& name : node.output()) {
      Require(name.empty() || state->producer.emplace(name, &node).second,
              "two nodes give the value \"{}\"", name);
    }
    for (const std::string& name : node.input())
      if (!name.empty()) state->readers[name].push_back(&node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

void ReadInitializers(const onnx::GraphProto& graph, Conversion* state) {
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    Value& value = state->values[tensor.name()];
    if (!state->readers.contains(tensor.name())) continue;
    const std::string place = fmt::format("tensor \"{}\"", tensor.name());
    if (IsReadable(tensor.data_type())) {
      value = At(place, [&] { return state->tensors.Read(tensor); });
    } else {
      state->obstacles.Add(
          place, fmt::format("the element type number {} is not supported", tensor.data_type()));
    }
  }
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
    const std::string& name = tensor.values().name();
    state->values[name] = Unknown();
    state->obstacles.Add(fmt::format("tensor \"{}\"", name), "sparse tensors are not supported");
  }
}

Shape SampleOf(const onnx::TypeProto::Tensor& type, const Shape& given) {
  Shape stated;  // With 0 for what is left open.
  for (int i = 1; i < type.shape().dim_size(); ++i)
    stated.push_back(SizeSetting(std::max<int64_t>(type.shape().dim(i).dim_value(), 0)));
  Require(!type.has_shape() || !stated.empty(),
          "it needs an axis for the batch and at least one for the sample");
  const auto agree = [](size_t size, size_t wish) { return size == 0 || size == wish; };
  Require(given.empty() || !type.has_shape() || std::ranges::equal(stated, given, agree),
          "input_shape {} does not suit the model's {}, in which 0 is any size", given, stated);
  const Shape& sample = given.empty() ? stated : given;
  Require(!sample.empty() && Product(sample) > 0,
          "the model leaves a sample's shape open; give it as input_shape");
  RequireSmallSample(sample);
  return sample;
}

// Gives their names in the graph.
std::vector<std::string> AddInputs(const onnx::GraphProto& graph, const Shape& input_shape,
                                   Conversion* state) {
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input())
    if (state->values.try_emplace(input.name()).second) inputs.push_back(&input);
  Require(!inputs.empty(), "the graph has no input");
  Require(input_shape.empty() || inputs.size() == 1,
          "input_shape is for a model with one input, but this has {}", inputs.size());

  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const onnx::ValueInfoProto* input : inputs) {
    const std::string& name = names.emplace_back(input->name());
    const onnx::TypeProto::Tensor& type = input->type().tensor_type();
    if (type.elem_type() == onnx::TensorProto::DOUBLE) state->data_type = kFloat64;
    if (type.shape().dim_size() > 0)
      state->fixed_batch = std::max(state->fixed_batch, type.shape().dim(0).dim_value());
    try {
      const onnx::NodeProto* reader = state->SoleReader(name);
      Require(IsReal(type.elem_type()) || (type.elem_type() == onnx::TensorProto::UINT8 &&
                                           reader != nullptr && reader->op_type() == "Cast"),
              "it must be a tensor of real numbers");
      const Shape sample = SampleOf(type, input_shape);
      state->values[name] = Flow(state->net.AddInput(inputs.size() == 1 ? "data" : name, sample));
    } catch (const InputError& error) {
      state->obstacles.Add(fmt::format("input \"{}\"", name), error.what());
    }
  }
  return names;
}

const Value& ValueOf(const std::string& name, const Conversion& state) {
  const auto found = state.values.find(name);
  Require(found != state.values.end(), "no input, tensor or earlier node gives the value \"{}\"",
          name);
  return found->second;
}

// An output may differ from its layer's in axes of size 1.
Port OutputPort(const Value& value, NetDraft* net) {
  const auto* flow = std::get_if<Flow>(&value);
  if (flow == nullptr) Reject("it does not depend on the input's values");
  RequireInOrder(*flow);
  Require(flow->Before(flow->batch_axis()) == 1,
          "the batch must be the first axis, but the shape is {}", flow->Describe());
  Shape seen = flow->sample();
  Shape stored = flow->port().sample;
  std::erase(seen, 1);
  std::erase(stored, 1);
  return flow->rank() > 2 && seen == stored ? flow->port() : net->Whole(*flow);
}

void NoteOutput(const onnx::ValueInfoProto& stated, const Flow& flow,
                OnnxSignature::Output* output) {
  output->set_name(stated.name());
  output->set_layer(stated.name());
  output->set_type(stated.type().tensor_type().elem_type());
  for (const int64_t size : flow.dims()) output->add_shape(size == kBatch ? -1 : size);
}

ForeignNet ConvertToLayers(const onnx::ModelProto& model, const std::filesystem::path& folder,
                           const Shape& input_shape) {
  const onnx::GraphProto& graph = model.graph();
  Conversion state(folder);
  state.opset = OpsetOf(model);
  state.ours = model.producer_name() == "singa-like";
  const std::vector<const onnx::NodeProto*> nodes = NeededNodes(graph, &state);
  for (int k = 1; k < graph.output_size(); ++k) state.net.Reserve(graph.output(k).name());
  ReadInitializers(graph, &state);
  const std::vector<std::string> inputs = AddInputs(graph, input_shape, &state);

  ForeignNet foreign;
  foreign.data_type = state.data_type;
  ReadMetadata(model, &foreign);
  // Nodes whose work the ModelInfo or a later node's layer does. They pass their input on.
  auto absorbed = TakeScaling(graph, inputs, state, &foreign.info);
  for (const onnx::NodeProto* node : nodes)
    for (const onnx::NodeProto* step : LrnDivisor(*node, &state)) absorbed.insert(step);
  for (const onnx::NodeProto* node : nodes) {
    At(PlaceOf(*node), [&] {
      for (const std::string& name : node->input())
        if (!name.empty()) ValueOf(name, state);
      for (const std::string& name : node->output())
        Require(name.empty() || !state.values.contains(name), "\"{}\" has a value already", name);
      if (!absorbed.contains(node)) return Convert(*node, &state);
      state.values[node->output(0)] = ValueOf(node->input(0), state);
    });
  }

  Port output;
  OnnxSignature signature;
  signature.mutable_input()->Assign(inputs.begin(), inputs.end());
  for (int k = 0; k < graph.output_size(); ++k) {
    const std::string& name = graph.output(k).name();
    const Value& value = ValueOf(name, state);
    if (std::holds_alternative<Unknown>(value)) continue;
    try {
      const Port port = OutputPort(value, &state.net);
      if (k == 0) output = port;
      if (k > 0) state.net.Expose(port, name);
      NoteOutput(graph.output(k), std::get<Flow>(value), signature.add_output());
    } catch (const InputError& error) {
      state.obstacles.Add(fmt::format("output \"{}\"", name), error.what());
    }
  }
  state.obstacles.Refuse("import it");
  Require(!output.name.empty(), "the graph's output has no value");
  state.net.Finish(output, &foreign);
  if (!state.ours && !foreign.conf.layer().empty()) {
    signature.mutable_output(0)->set_layer(foreign.conf.layer().rbegin()->name());
    *foreign.info.mutable_signature() = signature;
  }
  return foreign;
}

}  // namespace
}  // namespace onnx_import

LoadedNet ImportOnnx(const std::string& path, const Shape& input_shape,
                     const std::optional<LossConf>& loss, bool only_layers) {
  std::string bytes = ReadFile(path, {kMaxProtoBytes, "an ONNX file"});
  const auto realize = [&](ForeignNet foreign) {
    if (loss) foreign.loss = loss;
    return Realize(foreign);
  };
  return At(path, [&] {
    onnx::ModelProto model = onnx_import::ParseModel(std::exchange(bytes, {}));
    const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
    try {
      return realize(onnx_import::ConvertToLayers(model, folder, input_shape));
    } catch (const InputError&) {
      if (only_layers) throw;
    }
    const int64_t opset = onnx_import::OpsetOf(model);
    return realize(onnx_import::ConvertToOneLayer(std::move(model), opset, folder, input_shape));
  });
}

}  // namespace singa
