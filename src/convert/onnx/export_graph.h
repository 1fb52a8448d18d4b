// An ONNX graph as it is being written.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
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
  /// Real values are written as `type`. It `narrows` a float64 net if that is float32.
  GraphWriter(GraphProto* graph, DataType type, int64_t opset, bool narrows = false)
      : graph_(graph), type_(type), opset_(opset), narrows_(narrows) {}

  /// Changes the type while it lives.
  class InType {
   public:
    InType(GraphWriter* graph, DataType type)
        : graph_(graph), before_(std::exchange(graph->type_, type)) {}
    InType(const InType&) = delete;
    InType& operator=(const InType&) = delete;
    ~InType() { graph_->type_ = before_; }

   private:
    GraphWriter* graph_;
    DataType before_;
  };

  GraphProto& proto() const { return *graph_; }
  DataType type() const { return type_; }
  int64_t opset() const { return opset_; }
  bool narrows() const { return narrows_; }

  /// A name that nothing else has: `wish`, if it is free and a file can hold it.
  std::string Claim(const std::string& wish);

  /// Names have been claimed. Shapes are one sample's, and types are real unless they are given.
  void AddInput(const std::string& name, const Shape& sample, std::optional<DataType> type = {});
  void AddOutput(const std::string& name, const Shape& sample, std::optional<DataType> type = {});
  /// The values are read by Finish.
  void AddInitializer(const std::string& name, const Tensor& values, DataType type);
  /// The node is named after its first output that is not "".
  WrittenNode Node(const char* op, const NameList& inputs, const NameList& outputs);

  /// These give an initializer's name. For the first two, the same wish and shape give the same
  /// one.
  std::string Constant(const std::string& wish, const Tensor& values);
  std::string Scalar(const std::string& wish, double value);
  std::string Integers(const std::string& wish, const IntList& values);
  std::string Values(const std::string& wish, const Tensor& values, DataType type);

  bool IsInitializer(const std::string& name) const { return values_.contains(name); }
  Tensor ValuesOf(const std::string& initializer) const;

  /// Reshapes x to [N, sample...], as the claimed name `output`.
  std::string ReshapeSamples(const std::string& x, const Shape& sample, const std::string& output);

  /// Says that a part of this layer of a float64 net is computed in float32.
  void NoteRounding(const std::string& layer);
  const NameList& rounded_layers() const { return rounded_; }

  /// The size of the initializers' values.
  uint64_t ValueBytes() const;
  /// Drops the initializers that nothing reads, and copies the values of the others.
  void Finish();

 private:
  void Describe(const std::string& name, const Shape& sample, std::optional<DataType> type,
                ValueInfoProto* value) const;

  GraphProto* graph_;
  DataType type_;
  int64_t opset_;
  bool narrows_;
  std::set<std::string> taken_;
  std::map<std::pair<std::string, Shape>, std::string> constants_;
  std::map<std::string, std::pair<Tensor, DataType>> values_;
  NameList rounded_;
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

/// Whether WriteLayer knows what it computes. Any other layer is traced.
bool CanWrite(const Layer& layer);
/// Whether ONNX Runtime has what WriteLayer writes for it in double.
bool RunsInDouble(const Layer& layer);
/// Adds the nodes that compute it in evaluation.
void WriteLayer(const LayerToWrite& it, GraphWriter* graph);
void WriteRnn(const LayerToWrite& it, GraphWriter* graph);
void WriteImported(const LayerToWrite& it, GraphWriter* graph);

/// For a layer that runs an imported graph: that graph's opset.
std::optional<int64_t> ImportedOpset(const Layer& layer);
/// Makes such a layer the whole graph, with its own inputs and outputs.
void WriteImportedAlone(Layer& layer, GraphWriter* graph);

}  // namespace singa::onnx
