#include "convert/onnx/import_node.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "convert/onnx/import_limits.h"
#include "io/inputs.h"
#include "model/settings.h"

namespace singa::onnx_import {
namespace {

using onnx::AttributeProto;

// PyTorch names a node "node_relu_2", or by the modules around it: "/layer1/layer1.0/conv1/Conv".
std::string NameFromNode(const onnx::NodeProto& node) {
  const std::string& name = node.name();
  if (name.starts_with("node_")) return name.substr(std::string_view("node_").size());
  if (!name.starts_with('/')) return name;
  std::string path;
  std::string outer;
  size_t begin = 1;
  for (size_t end = name.find('/', begin); end != std::string::npos; end = name.find('/', begin)) {
    const std::string module = name.substr(begin, end - begin);
    // A container's child repeats its parent's name.
    const bool repeats = !outer.empty() && module.starts_with(outer + ".");
    path += repeats ? module.substr(outer.size()) : "." + module;
    outer = module;
    begin = end + 1;
  }
  const bool joins = node.op_type() == "Add" || node.op_type() == "Concat";
  if (path.empty() || joins) path += "." + ToLower(name.substr(begin));
  return path.substr(1);
}

}  // namespace

const onnx::NodeProto* Conversion::SoleReader(const std::string& name) const {
  const auto found = readers.find(name);
  return found != readers.end() && found->second.size() == 1 ? found->second[0] : nullptr;
}

void Conversion::Spend(const Shape& shape) {
  const size_t limit = kMaxValuesMade.For(tensors.values_read());
  Shape counted = shape;  // The other axes of an empty constant must not grow without end either.
  std::ranges::replace(counted, size_t{0}, size_t{1});
  Require(Product(counted) <= limit - values_made,
          "it makes a constant of {}, far more than the file holds; the limit is {} values in all",
          shape, limit);
  values_made += Product(counted);
}

void Conversion::SpendOnInputs(const onnx::NodeProto& node) {
  const size_t limit = kMaxValuesRead.For(tensors.values_read());
  for (const std::string& name : node.input()) {
    if (name.empty()) continue;
    if (const auto* constant = std::get_if<Constant>(&values.at(name)))
      values_read += constant->values.Size();
  }
  Require(values_read <= limit,
          "the nodes read the same constants over and over; the limit is {} values in all", limit);
}

void RequireShortList(size_t length, const char* what) {
  Require(length <= kMaxListLength, "it has {} {}, but the limit is {}", length, what,
          kMaxListLength);
}

void RequireFewAxes(size_t count) {
  Require(count <= kMaxRank, "it has {} axes, but the limit is {}", count, kMaxRank);
}

uint32_t SizeSetting(int64_t size) {
  Require(size >= 0 && size <= INT32_MAX, "the size {} is out of range", size);
  return size;
}

void Node::Expect(bool condition, const std::string& problem) {
  if (condition) return;
  state_.obstacles.Add(PlaceOf(proto_), problem);
  refused_ = true;
}

const AttributeProto* Node::Find(const std::string& name,
                                 AttributeProto::AttributeType type) const {
  for (const AttributeProto& attribute : proto_.attribute()) {
    if (attribute.name() != name) continue;
    Require(attribute.type() == type, "the attribute {} must be of type {}, but is {}", name,
            AttributeProto::AttributeType_Name(type),
            AttributeProto::AttributeType_Name(attribute.type()));
    return &attribute;
  }
  return nullptr;
}

int64_t Node::Int(const std::string& name, int64_t usual) const {
  const AttributeProto* found = Find(name, AttributeProto::INT);
  return found != nullptr ? found->i() : usual;
}

// A float32 net cannot tell 9.99999974738e-06 from the 1e-05 that was meant.
double Node::Widened(float value) const {
  double wide = value;
  if (state_.data_type == kFloat64) return wide;
  const std::string text = fmt::format("{}", value);
  std::from_chars(text.data(), text.data() + text.size(), wide);
  return wide;
}

double Node::Real(const std::string& name, double usual) const {
  const AttributeProto* found = Find(name, AttributeProto::FLOAT);
  return Widened(found != nullptr ? found->f() : static_cast<float>(usual));
}

std::string Node::Text(const std::string& name, const std::string& usual) const {
  const AttributeProto* found = Find(name, AttributeProto::STRING);
  return found != nullptr ? found->s() : usual;
}

Ints Node::List(const std::string& name, const Ints& usual) const {
  const AttributeProto* found = Find(name, AttributeProto::INTS);
  if (found == nullptr) return usual;
  RequireShortList(found->ints_size(), "numbers in a list");
  return {found->ints().begin(), found->ints().end()};
}

const Value& Node::value(int input) const {
  Require(Has(input), "input {} is missing", input + 1);
  const Value& found = state_.values.at(proto_.input(input));
  if (refused_ || std::holds_alternative<Unknown>(found)) throw Unknown();
  return found;
}

const Flow& Node::flow(int input) const {
  Require(Is<Flow>(input), "input {} must come from the net's input, but is a constant", input + 1);
  return std::get<Flow>(value(input));
}

const Constant& Node::constant(int input) const {
  Require(Is<Constant>(input), "input {} must be a constant, but depends on the {}", input + 1,
          Is<Zeros>(input) ? "batch's size" : "net's input");
  return std::get<Constant>(value(input));
}

Tensor Node::Weights(int input, size_t rank) const {
  const auto& [values, integer, exact] = constant(input);
  Require(!integer && values.nDim() == rank && values.Size() > 0,
          "input {} must be real values with {} axes, but is {}{}", input + 1, rank,
          integer ? "integers " : "", values.shape());
  At(fmt::format("input {}", input + 1),
     [&] { RequireFiniteValues(Contiguous(constant(input).values)); });
  return values;
}

Tensor Node::WeightsOf(int input, const Shape& shape) const {
  Tensor values = Weights(input, shape.size());
  Require(values.shape() == shape, "input {} must have the shape {}, but has {}", input + 1, shape,
          values.shape());
  return values;
}

Ints Node::List(int input, const std::string& attribute) const {
  if (!Has(input)) return List(attribute);
  constexpr double kFar = 0x1p62;
  Ints list;
  Require(constant(input).integer, "input {} must be integers", input + 1);
  RequireShortList(constant(input).values.Size(), "numbers in a list");
  for (const double number : constant(input).values.ToVector<double>()) {
    Require(std::isfinite(number), "input {} must not depend on the batch's size", input + 1);
    list.push_back(static_cast<int64_t>(std::clamp(number, -kFar, kFar)));
  }
  return list;
}

double Node::Real(int input, const std::string& attribute, double usual) const {
  if (!Has(input)) return Real(attribute, usual);
  const Tensor& values = constant(input).values;
  Require(values.Size() == 1, "input {} must be one number, but is {}", input + 1, values.shape());
  return values.data_type() == kFloat32 ? Widened(static_cast<float>(values.Item()))
                                        : values.Item();
}

const onnx::NodeProto* Node::Producer(int input, const std::string& op) const {
  if (!Has(input)) return nullptr;
  const auto found = state_.producer.find(proto_.input(input));
  return found != state_.producer.end() && found->second->op_type() == op ? found->second : nullptr;
}

bool Node::Wanted(int output) const {
  return output < proto_.output_size() && state_.readers.contains(proto_.output(output));
}

void Node::Set(Value value, int output) const {
  if (Wanted(output)) state_.values[proto_.output(output)] = std::move(value);
}

std::string Node::LayerName(int weights) const {
  // Our exports name a node and its output after the layer, or as "<layer>/<step>".
  if (state_.ours && !proto_.name().empty()) {
    const bool step = op() == "Div" || op() == "LSTM" || op() == "GRU" || op() == "RNN";
    return step ? proto_.name().substr(0, proto_.name().rfind('/')) : proto_.name();
  }
  if (weights >= 0 && Has(weights)) {
    const onnx::NodeProto* transpose = Producer(weights, "Transpose");
    const std::string& name = transpose != nullptr ? transpose->input(0) : proto_.input(weights);
    for (const std::string_view role : {".weight", ".bias"})
      if (name.ends_with(role)) return name.substr(0, name.size() - role.size());
  }
  return NameFromNode(proto_);
}

std::vector<Port> Node::Add(Draft draft, const std::vector<Port>& inputs, int weights) const {
  draft.conf.set_name(LayerName(weights));
  return net().Add(std::move(draft), inputs);
}

}  // namespace singa::onnx_import
