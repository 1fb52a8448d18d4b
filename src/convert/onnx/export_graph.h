// An ONNX graph as it is being written.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "singa-like/model/layer.h"
#include "singa-like/proto/onnx.pb.h"

namespace singa::onnx {

using NameList = std::vector<std::string>;
using IntList = std::vector<int64_t>;

/// A node that has been added, which takes its attributes.
class WrittenNode {
 public:
  explicit WrittenNode(NodeProto* node) : node_(node) {}

  WrittenNode& Int(const char* name, int64_t value);
  WrittenNode& Ints(const char* name, const IntList& values);
  WrittenNode& Float(const char* name, double value);
  WrittenNode& Text(const char* name, const std::string& value);
  WrittenNode& Texts(const char* name, const NameList& values);

  std::string output() const { return node_->output(node_->output_size() - 1); }

 private:
  AttributeProto* Add(const char* name, AttributeProto::AttributeType type);

  NodeProto* node_;
};

/// Nodes, values and initializers take their names from one stock, so that none is given twice.
class GraphWriter {
 public:
  /// All real values are written as `type`.
  GraphWriter(GraphProto* graph, DataType type) : graph_(graph), type_(type) {}

  /// A name that nothing else has: `wish`, if it is free and a file can hold it.
  std::string Claim(const std::string& wish);

  /// Shapes are one sample's, and names have been claimed.
  void AddInput(const std::string& name, const Shape& sample);
  void AddOutput(const std::string& name, const Shape& sample);
  /// The node is named after its first output that is not "".
  WrittenNode Node(const char* op, const NameList& inputs, const NameList& outputs);

  /// These give an initializer's name. The same wish and shape give the same initializer.
  std::string Constant(const std::string& wish, const Tensor& values);
  std::string Scalar(const std::string& wish, double value);
  std::string Integers(const std::string& wish, const IntList& values);

  /// Reshapes x to [N, sample...], as the claimed name `output`.
  std::string ReshapeSamples(const std::string& x, const Shape& sample, const std::string& output);

 private:
  TensorProto::DataType ElementType() const;
  void Describe(const std::string& name, const Shape& sample, ValueInfoProto* value) const;

  GraphProto* graph_;
  DataType type_;
  std::set<std::string> taken_;
  std::map<std::pair<std::string, Shape>, std::string> constants_;
};

/// A layer that is to be written, with the names of the values that it reads and gives.
struct LayerToWrite {
  Layer& layer;
  const LayerConf& conf;
  /// The layer whose parameters it uses: itself, unless it shares another's.
  std::string owner;
  NameList inputs;
  NameList outputs;

  /// What to wish for as the name of a step on the way to its output.
  std::string Part(const std::string& part) const { return outputs[0] + "/" + part; }
};

/// Whether WriteLayer knows what it computes.
bool CanWrite(const Layer& layer);
/// Whether ONNX Runtime has what WriteLayer writes for it in double.
bool RunsInDouble(const Layer& layer);
/// Adds the nodes that compute it in evaluation.
void WriteLayer(const LayerToWrite& it, GraphWriter* graph);
void WriteRnn(const LayerToWrite& it, GraphWriter* graph);

}  // namespace singa::onnx
