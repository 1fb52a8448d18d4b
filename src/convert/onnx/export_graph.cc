#include "convert/onnx/export_graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/elements.h"
#include "io/safetensors.h"
#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

void FindReadValues(const GraphProto& graph, std::set<std::string>* read) {
  for (const ValueInfoProto& output : graph.output()) read->insert(output.name());
  for (const NodeProto& node : graph.node()) {
    read->insert(node.input().begin(), node.input().end());
    for (const AttributeProto& attribute : node.attribute()) FindReadValues(attribute.g(), read);
  }
}

}  // namespace

AttributeProto* WrittenNode::Add(const char* name, AttributeProto::AttributeType type) {
  AttributeProto* attribute = node_->add_attribute();
  attribute->set_name(name);
  attribute->set_type(type);
  return attribute;
}

WrittenNode& WrittenNode::Int(const char* name, int64_t value) {
  Add(name, AttributeProto::INT)->set_i(value);
  return *this;
}

WrittenNode& WrittenNode::Ints(const char* name, const IntList& values) {
  Add(name, AttributeProto::INTS)->mutable_ints()->Add(values.begin(), values.end());
  return *this;
}

WrittenNode& WrittenNode::Float(const char* name, double value) {
  Add(name, AttributeProto::FLOAT)->set_f(static_cast<float>(value));
  return *this;
}

WrittenNode& WrittenNode::Text(const char* name, const std::string& value) {
  Add(name, AttributeProto::STRING)->set_s(value);
  return *this;
}

WrittenNode& WrittenNode::Texts(const char* name, const NameList& values) {
  Add(name, AttributeProto::STRINGS)->mutable_strings()->Add(values.begin(), values.end());
  return *this;
}

std::string GraphWriter::Claim(const std::string& wish) {
  // To ONNX "" means "left out", and runtimes pass names as C strings.
  std::string stem = wish.empty() ? "unnamed" : TensorName(wish);
  std::ranges::replace(stem, '\0', '_');
  std::string name = stem;
  for (size_t count = 2; !taken_.insert(name).second; ++count)
    name = fmt::format("{}_{}", stem, count);
  return name;
}

void GraphWriter::Describe(const std::string& name, const Shape& sample,
                           std::optional<DataType> type, ValueInfoProto* value) const {
  value->set_name(name);
  TypeProto::Tensor& tensor = *value->mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(CodeOf(type.value_or(type_)));
  TensorShapeProto& shape = *tensor.mutable_shape();
  shape.add_dim()->set_dim_param("batch");
  for (const size_t size : sample) {
    const std::string open = fmt::format("{}_axis{}", name, shape.dim_size());
    size == kVaries ? shape.add_dim()->set_dim_param(open)
                    : shape.add_dim()->set_dim_value(static_cast<int64_t>(size));
  }
}

void GraphWriter::AddInput(const std::string& name, const Shape& sample,
                           std::optional<DataType> type) {
  Describe(name, sample, type, graph_->add_input());
}

void GraphWriter::AddOutput(const std::string& name, const Shape& sample,
                            std::optional<DataType> type) {
  Describe(name, sample, type, graph_->add_output());
}

void GraphWriter::AddInitializer(const std::string& name, const Tensor& values, DataType type) {
  TensorProto& tensor = *graph_->add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(CodeOf(type));
  for (const size_t size : values.shape()) tensor.add_dims(static_cast<int64_t>(size));
  values_[name] = {values, type};
}

WrittenNode GraphWriter::Node(const char* op, const NameList& inputs, const NameList& outputs) {
  NodeProto* node = graph_->add_node();
  node->set_op_type(op);
  node->set_name(*std::ranges::find_if_not(outputs, [](const auto& it) { return it.empty(); }));
  node->mutable_input()->Add(inputs.begin(), inputs.end());
  node->mutable_output()->Add(outputs.begin(), outputs.end());
  return WrittenNode(node);
}

std::string GraphWriter::Values(const std::string& wish, const Tensor& values, DataType type) {
  std::string name = Claim(wish);
  AddInitializer(name, values, type);
  return name;
}

std::string GraphWriter::Constant(const std::string& wish, const Tensor& values) {
  std::string& name = constants_[{wish, values.shape()}];
  if (name.empty() || values_.at(name).second != type_) name = Values(wish, values, type_);
  return name;
}

std::string GraphWriter::Scalar(const std::string& wish, double value) {
  return Constant(wish, Tensor::From(Shape{}, std::vector{value}));
}

std::string GraphWriter::Integers(const std::string& wish, const IntList& values) {
  return Values(wish, Tensor::From({values.size()}, values), kInt64);
}

Tensor GraphWriter::ValuesOf(const std::string& initializer) const {
  const auto& [values, type] = values_.at(initializer);
  return values.AsType(type);
}

void GraphWriter::NoteRounding(const std::string& layer) {
  if (std::ranges::count(rounded_, layer) == 0) rounded_.push_back(layer);
}

uint64_t GraphWriter::ValueBytes() const {
  uint64_t bytes = 0;
  for (const auto& [name, each] : values_) bytes += each.first.Size() * SizeOf(each.second);
  return bytes;
}

void GraphWriter::Finish() {
  std::set<std::string> read;
  FindReadValues(*graph_, &read);
  auto& tensors = *graph_->mutable_initializer();
  tensors.erase(
      std::remove_if(tensors.begin(), tensors.end(),
                     [&](const TensorProto& tensor) { return !read.contains(tensor.name()); }),
      tensors.end());
  for (TensorProto& tensor : tensors) {
    const Tensor values = ValuesOf(tensor.name());
    std::string& raw = *tensor.mutable_raw_data();
    raw.reserve(values.MemSize());
    WriteElements(values, [&](std::string_view bytes) { raw += bytes; });
  }
}

std::string GraphWriter::ReshapeSamples(const std::string& x, const Shape& sample,
                                        const std::string& output) {
  IntList shape(sample.size() + 1);  // A 0 keeps the input's size.
  std::ranges::copy(sample, shape.begin() + 1);
  return Node("Reshape", {x, Integers(output + "/shape", shape)}, {output}).output();
}

}  // namespace singa::onnx
