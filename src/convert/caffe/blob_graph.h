#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "convert/foreign_net.h"
#include "core/device/dry_device.h"

namespace singa::caffe {

/// Our layers and the values between them, which get their names last: Caffe writes over a blob in
/// place, so its name belongs to the value that it holds in the end.
class BlobGraph {
 public:
  struct Node {
    /// Its name, input and share are yet to be set.
    LayerConf conf;
    /// The Caffe layer that it comes from.
    std::string origin;
    std::vector<size_t> inputs;
    std::vector<size_t> outputs = {};
    /// The node whose parameters it uses.
    std::optional<size_t> owner = {};
    /// By role, as our files hold them. Until one is replaced it has a shape but no memory.
    NamedTensors tensors = {};
  };

  /// An empty shape is an unknown one: that of a value after a layer that cannot be converted.
  size_t AddValue(const Shape& shape);
  size_t AddInput(const std::string& name, const Shape& shape);
  /// Sets the layer up, which checks it and gives the shapes of its outputs and tensors.
  size_t AddNode(Node node);

  const Shape& shape(size_t value) const { return shapes_[value]; }
  Node& node(size_t i) { return nodes_[i]; }
  /// The node that computes the value, or null.
  const Node* Producer(size_t value) const;

  std::optional<size_t> FindBlob(const std::string& name) const;
  void SetBlob(const std::string& name, size_t value) { blobs_[name] = value; }
  /// A layer's own name, which counts unless a blob has it.
  void NameLayer(const std::string& name, size_t value) { layers_.emplace(name, value); }

  /// Writes the inputs, the layers and any tensors. A value's further names become layers that
  /// nothing reads, so they cost nothing and part no layers that could be fused.
  void Write(size_t output, ForeignNet* net) const;

 private:
  std::shared_ptr<Device> dry_ = NewDryDevice();
  std::vector<Shape> shapes_;
  std::vector<std::pair<std::string, size_t>> inputs_;
  std::vector<Node> nodes_;
  std::map<std::string, size_t> blobs_;
  std::map<std::string, size_t> layers_;
};

}  // namespace singa::caffe
