// The graph of a layer of the type "onnx", with the weights that it has now.
#include <algorithm>
#include <map>

#include "convert/onnx/export_graph.h"
#include "model/onnx/graph_layer.h"
#include "model/onnx/signature.h"

namespace singa::onnx {
namespace {

ModelProto ImportedModel(const Layer& layer) {
  LayerConf conf;
  layer.ToProto(&conf);
  ModelProto model;
  Require(model.ParseFromString(conf.onnx_conf().model()), "its settings hold no ONNX graph");
  return model;
}

void RequireNoHalves(int64_t code) {
  Require(code != TensorProto::FLOAT16 && code != TensorProto::BFLOAT16,
          "its graph has 16-bit values, but its weights have been widened; import a float32 file");
}

/// Copies a graph under names of the file's stock.
class Splicer {
 public:
  Splicer(Layer& layer, std::string prefix, GraphWriter* graph)
      : source_(ImportedModel(layer).graph()),
        weights_(layer.param_values()),
        prefix_(std::move(prefix)),
        graph_(*graph) {
    for (const auto* values : {&source_.input(), &source_.output()}) {
      for (const ValueInfoProto& value : *values)
        RequireNoHalves(value.type().tensor_type().elem_type());
    }
  }

  const GraphProto& source() const { return source_; }
  /// Before Copy it may be replaced.
  std::string& NameOf(const std::string& name) {
    std::string& ours = names_[name];
    if (ours.empty() && !name.empty()) ours = graph_.Claim(prefix_ + name);
    return ours;
  }

  void Copy() {
    for (size_t i = 0; const TensorProto& tensor : source_.initializer()) {
      const Tensor values = tensor.has_raw_data() ? Decoded(tensor) : weights_.at(i++);
      graph_.AddInitializer(NameOf(tensor.name()), values,
                            TypeFor(tensor.data_type()).value_or(kFloat32));
    }
    for (const NodeProto& node : source_.node()) Adapt(&(*graph_.proto().add_node() = node));
  }

 private:
  void Adapt(NodeProto* node) {
    for (std::string& name : *node->mutable_input()) name = NameOf(name);
    for (std::string& name : *node->mutable_output()) name = NameOf(name);
    node->set_name(*std::ranges::max_element(node->output()));
    for (AttributeProto& attribute : *node->mutable_attribute()) {
      if (attribute.name() == "to") RequireNoHalves(attribute.i());
      if (attribute.s() == kPyTorchCorners) attribute.set_s("align_corners");
      if (attribute.has_g()) Adapt(attribute.mutable_g());
    }
  }

  void Adapt(GraphProto* branch) {
    branch->set_name("branch");
    for (TensorProto& tensor : *branch->mutable_initializer())
      tensor.set_name(NameOf(tensor.name()));
    for (NodeProto& node : *branch->mutable_node()) Adapt(&node);
    for (ValueInfoProto& value : *branch->mutable_output()) value.set_name(NameOf(value.name()));
  }

  GraphProto source_;
  std::vector<Tensor> weights_;
  std::string prefix_;
  GraphWriter& graph_;
  std::map<std::string, std::string> names_;
};

}  // namespace

std::optional<int64_t> ImportedOpset(const Layer& layer) {
  if (dynamic_cast<const OnnxLayer*>(&layer) == nullptr) return std::nullopt;
  return ImportedModel(layer).opset_import(0).version();
}

void WriteImportedAlone(Layer& layer, GraphWriter* graph) {
  Splicer splicer(layer, "", graph);
  for (const ValueInfoProto& value : splicer.source().input())
    (*graph->proto().add_input() = value).set_name(splicer.NameOf(value.name()));
  for (const ValueInfoProto& value : splicer.source().output())
    (*graph->proto().add_output() = value).set_name(splicer.NameOf(value.name()));
  splicer.Copy();
}

void WriteImported(const LayerToWrite& it, GraphWriter* graph) {
  Splicer splicer(it.layer, it.owner + ".", graph);
  dynamic_cast<const OnnxLayer&>(it.layer).RequireBatches();
  const GraphProto& source = splicer.source();
  Require(BatchOf(source) == kVaries,
          "its graph has a fixed batch size, so it can be written only by itself, without "
          "normalisation or other layers");
  for (size_t i = 0; const ValueInfoProto& input : source.input())
    graph->Node("Cast", {it.inputs.at(i++)}, {splicer.NameOf(input.name())})
        .Int("to", CodeOf(TypeOf(input)));
  splicer.Copy();
  std::string y = splicer.NameOf(source.output(0).name());
  if (it.conf.onnx_conf().output_shape().empty())
    y = graph->ReshapeSamples(y, {1}, graph->Claim(it.Part("rows")));
  graph->Node("Cast", {y}, it.outputs).Int("to", CodeOf(graph->type()));
}

}  // namespace singa::onnx
