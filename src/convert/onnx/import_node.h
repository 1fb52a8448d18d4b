// What the conversion of one ONNX node can see and do.
#pragma once

#include <filesystem>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "convert/onnx/import_net.h"
#include "convert/onnx/import_tensors.h"
#include "model/onnx/op.h"

namespace singa::onnx_import {

/// In an integer constant, the batch's size. Arithmetic on it gives NaN, a size to be inferred.
inline constexpr double kBatchSize = std::numeric_limits<double>::infinity();

/// Zeros whose shape depends on the batch: a recurrent op's first state.
struct Zeros {};
/// What a node that could not be converted gives. Thrown on reading it, and ends that reader's
/// conversion with no further complaint.
struct Unknown {};
using Value = std::variant<Unknown, Constant, Zeros, Flow>;

/// The state of one graph's conversion.
struct Conversion {
  explicit Conversion(const std::filesystem::path& folder) : tensors(folder) {}

  TensorReader tensors;
  int64_t opset = 0;
  DataType data_type = kFloat32;
  /// Whether we wrote the file.
  bool ours = false;
  /// The number that stands for the batch in the graph's shapes, or 0.
  int64_t fixed_batch = 0;
  /// What has been taken from the two allowances.
  size_t values_made = 0;
  size_t values_read = 0;

  // By the names of the graph's values. Only the nodes that its outputs need count.
  std::map<std::string, Value> values;
  std::map<std::string, const onnx::NodeProto*> producer;
  /// Null stands for the graph's outputs.
  std::map<std::string, std::vector<const onnx::NodeProto*>> readers;

  NetDraft net;
  Obstacles obstacles;

  /// The only node that reads a value, or null.
  const onnx::NodeProto* SoleReader(const std::string& name) const;
  /// Takes a constant's size from its allowance, before it is made.
  void Spend(const Shape& shape);
  /// The same for the constants among a node's inputs, before it reads them.
  void SpendOnInputs(const onnx::NodeProto& node);
};

/// Whatever cannot be converted is an InputError, or goes to Expect.
class Node {
 public:
  Node(const onnx::NodeProto& proto, Conversion* conversion) : proto_(proto), state_(*conversion) {}

  const onnx::NodeProto& proto() const { return proto_; }
  const std::string& op() const { return proto_.op_type(); }
  Conversion& state() const { return state_; }
  NetDraft& net() const { return state_.net; }

  /// Notes a problem, and goes on to find more, until the next input is read.
  void Expect(bool condition, const std::string& problem);

  // Attributes. Read them first: they can be judged even where the inputs are unknown.
  const onnx::AttributeProto* Find(const std::string& name,
                                   onnx::AttributeProto::AttributeType type) const;
  int64_t Int(const std::string& name, int64_t usual) const;
  double Real(const std::string& name, double usual) const;
  std::string Text(const std::string& name, const std::string& usual) const;
  Ints List(const std::string& name, const Ints& usual = {}) const;

  // Inputs.
  int input_count() const { return proto_.input_size(); }
  bool Has(int input) const { return input < input_count() && !proto_.input(input).empty(); }
  const Value& value(int input) const;
  template <class Kind>
  bool Is(int input) const {
    return std::holds_alternative<Kind>(value(input));
  }
  const Flow& flow(int input) const;
  const Constant& constant(int input) const;
  /// Finite real values, of this rank.
  Tensor Weights(int input, size_t rank) const;
  /// The same with this shape.
  Tensor WeightsOf(int input, const Shape& shape) const;
  /// A list that newer opsets give as an input and older ones as an attribute.
  Ints List(int input, const std::string& attribute) const;
  /// One number, likewise.
  double Real(int input, const std::string& attribute, double usual) const;
  /// The node that gives an input, if it is of this op; else null.
  const onnx::NodeProto* Producer(int input, const std::string& op) const;

  // Outputs.
  bool Wanted(int output) const;
  void Set(Value value, int output = 0) const;
  /// Adds a layer that is named after the weights in an input, if any, or else after this node.
  std::vector<Port> Add(Draft draft, const std::vector<Port>& inputs, int weights = -1) const;

 private:
  std::string LayerName(int weights) const;
  double Widened(float value) const;

  const onnx::NodeProto& proto_;
  Conversion& state_;
  bool refused_ = false;
};

using onnx::AxisOf;
using onnx::PlaceOf;
/// Rejects more than kMaxListLength of `what`.
void RequireShortList(size_t length, const char* what);
void RequireFewAxes(size_t count);
/// A size for a layer's settings.
uint32_t SizeSetting(int64_t size);

}  // namespace singa::onnx_import
