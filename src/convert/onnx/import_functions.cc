#include <algorithm>
#include <map>

#include "convert/onnx/import_graph.h"
#include "convert/onnx/import_limits.h"

namespace singa::onnx_import {
namespace {

class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model)
      : bytes_left_((size_t{1} << 24U) + (16 * model.ByteSizeLong())) {
    for (const onnx::FunctionProto& function : model.functions())
      functions_[{function.domain(), function.name(), function.overload()}] = &function;
  }

  void Expand(onnx::GraphProto* graph, int depth) {
    google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
    nodes.Swap(graph->mutable_node());
    for (onnx::NodeProto& node : nodes) Add(std::move(node), graph, depth);
  }

 private:
  using Names = std::map<std::string, std::string>;
  static constexpr int kMaxDepth = 32;

  void Add(onnx::NodeProto node, onnx::GraphProto* graph, int depth) {
    Require(depth <= kMaxDepth, "functions and branches are nested deeper than the limit of {}",
            kMaxDepth);
    Require(++nodes_ <= kMaxNodes,
            "with its functions and branches, the graph has more nodes than the limit of {}",
            kMaxNodes);
    const auto found = functions_.find({node.domain(), node.op_type(), node.overload()});
    if (found == functions_.end()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) Expand(attribute.mutable_g(), depth + 1);
      }
      *graph->add_node() = std::move(node);
      return;
    }
    const onnx::FunctionProto& function = *found->second;
    Spend(function.ByteSizeLong());
    Names names;
    for (int i = 0; i < function.input_size(); ++i)
      names[function.input(i)] = i < node.input_size() ? node.input(i) : "";
    for (int i = 0; i < std::min(function.output_size(), node.output_size()); ++i) {
      if (!node.output(i).empty()) names.emplace(function.output(i), node.output(i));
    }
    for (onnx::NodeProto inner : function.node()) {
      Bind(node, function, names, &inner);
      Add(std::move(inner), graph, depth + 1);
    }
  }

  void Spend(size_t bytes) {
    Require(bytes <= bytes_left_,
            "its functions expand to more than the limit of 16 times the file");
    bytes_left_ -= bytes;
  }

  // A function's own values get new names.
  void Rename(Names& names, std::string* name) {
    if (name->empty()) return;
    *name = names.try_emplace(*name, fmt::format("{}@{}", name->substr(0, 64), ++renamed_))
                .first->second;
    Spend(name->size());
  }

  // Makes one of a function's nodes a node of its caller's graph.
  void Bind(const onnx::NodeProto& call, const onnx::FunctionProto& function, Names& names,
            onnx::NodeProto* node) {
    for (std::string& name : *node->mutable_input()) Rename(names, &name);
    for (std::string& name : *node->mutable_output()) Rename(names, &name);
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> attributes;
    attributes.Swap(node->mutable_attribute());
    for (onnx::AttributeProto& attribute : attributes) {
      if (attribute.has_g()) {
        onnx::GraphProto& branch = *attribute.mutable_g();
        for (auto& tensor : *branch.mutable_initializer()) Rename(names, tensor.mutable_name());
        for (auto& inner : *branch.mutable_node()) Bind(call, function, names, &inner);
        for (auto& output : *branch.mutable_output()) Rename(names, output.mutable_name());
      }
      const onnx::AttributeProto* value = attribute.ref_attr_name().empty() ? &attribute : nullptr;
      for (const auto* given : {&call.attribute(), &function.attribute_proto()}) {
        if (value != nullptr) break;
        const auto named =
            std::ranges::find(*given, attribute.ref_attr_name(), &onnx::AttributeProto::name);
        if (named != given->end()) value = &*named;
        Spend(given->size());
      }
      if (value == nullptr) continue;
      Spend(value->ByteSizeLong());
      (*node->add_attribute() = *value).set_name(attribute.name());
    }
  }

  std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto*>
      functions_;
  size_t bytes_left_;
  int nodes_ = 0;
  size_t renamed_ = 0;
};

}  // namespace

void InlineFunctions(onnx::ModelProto* model) {
  Inliner(*model).Expand(model->mutable_graph(), 0);
  model->clear_functions();
}

}  // namespace singa::onnx_import
