#include "convert/onnx/export_graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/elements.h"
#include "io/safetensors.h"

namespace singa::onnx {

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

TensorProto::DataType GraphWriter::ElementType() const {
  return type_ == kFloat64 ? TensorProto::DOUBLE : TensorProto::FLOAT;
}

void GraphWriter::Describe(const std::string& name, const Shape& sample,
                           ValueInfoProto* value) const {
  value->set_name(name);
  TypeProto::Tensor& type = *value->mutable_type()->mutable_tensor_type();
  type.set_elem_type(ElementType());
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const size_t size : sample)
    type.mutable_shape()->add_dim()->set_dim_value(static_cast<int64_t>(size));
}

void GraphWriter::AddInput(const std::string& name, const Shape& sample) {
  Describe(name, sample, graph_->add_input());
}

void GraphWriter::AddOutput(const std::string& name, const Shape& sample) {
  Describe(name, sample, graph_->add_output());
}

WrittenNode GraphWriter::Node(const char* op, const NameList& inputs, const NameList& outputs) {
  NodeProto* node = graph_->add_node();
  node->set_op_type(op);
  node->set_name(*std::ranges::find_if_not(outputs, [](const auto& it) { return it.empty(); }));
  node->mutable_input()->Add(inputs.begin(), inputs.end());
  node->mutable_output()->Add(outputs.begin(), outputs.end());
  return WrittenNode(node);
}

std::string GraphWriter::Constant(const std::string& wish, const Tensor& values) {
  std::string& name = constants_[{wish, values.shape()}];
  if (!name.empty()) return name;
  name = Claim(wish);
  TensorProto& tensor = *graph_->add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(ElementType());
  for (const size_t size : values.shape()) tensor.add_dims(static_cast<int64_t>(size));
  const Tensor converted = values.AsType(type_);
  std::string& raw = *tensor.mutable_raw_data();
  raw.reserve(converted.MemSize());
  WriteElements(converted, [&](std::string_view bytes) { raw += bytes; });
  return name;
}

std::string GraphWriter::Scalar(const std::string& wish, double value) {
  return Constant(wish, Tensor::From(Shape{}, std::vector{value}));
}

std::string GraphWriter::Integers(const std::string& wish, const IntList& values) {
  TensorProto& tensor = *graph_->add_initializer();
  tensor.set_name(Claim(wish));
  tensor.set_data_type(TensorProto::INT64);
  tensor.add_dims(static_cast<int64_t>(values.size()));
  tensor.mutable_int64_data()->Add(values.begin(), values.end());
  return tensor.name();
}

std::string GraphWriter::ReshapeSamples(const std::string& x, const Shape& sample,
                                        const std::string& output) {
  IntList shape(sample.size() + 1);  // A 0 keeps the input's size.
  std::ranges::copy(sample, shape.begin() + 1);
  return Node("Reshape", {x, Integers(output + "/shape", shape)}, {output}).output();
}

}  // namespace singa::onnx
