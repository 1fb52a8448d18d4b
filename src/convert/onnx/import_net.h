// The net that an ONNX graph is turning into.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "convert/foreign_net.h"
#include "convert/onnx/import_flow.h"
#include "core/device/dry_device.h"

namespace singa::onnx_import {

struct Draft {
  LayerConf conf;
  /// By role, such as "weight".
  NamedTensors params = {};
  /// Layers that have the same one, unless it is empty, share their parameters.
  std::string origin = {};
  // Add fills these in.
  std::vector<Port> inputs = {};
  std::string wished_name = {};
};

Draft DraftOf(const std::string& type);

class NetDraft {
 public:
  Port AddInput(const std::string& name, const Shape& sample);
  /// Keeps a name from the layers, for an output.
  void Reserve(const std::string& name) { reserved_.insert(name); }
  /// Its name is made unique. Settings and shapes that the layer does not take are rejected.
  std::vector<Port> Add(Draft draft, const std::vector<Port>& inputs);
  /// Takes back the layer of a port that nothing reads, which frees its name.
  Draft Withdraw(const Port& port);
  /// The layer whose first output `port` is, or null.
  const Draft* LayerOf(const Port& port) const;

  // The port of a flow that is in order, after a flatten layer where that helps. Else they reject.

  /// With the flow's own shape.
  Port Whole(const Flow& flow);
  /// With one axis.
  Port Flat(const Flow& flow);
  /// With the flow's axis 1 as its channels.
  Port Channels(const Flow& flow);

  /// Makes `port` reachable by a reserved name.
  void Expose(const Port& port, const std::string& name);
  /// The layers that `output` and the exposed ports need, with `output`'s last.
  void Finish(const Port& output, ForeignNet* foreign);

 private:
  std::string FreeName(std::string wish);
  void DropUnused(const std::string& output);

  std::shared_ptr<Device> dry_ = NewDryDevice();  // Layers are set up only for their shapes.
  NetConf inputs_;
  std::vector<Draft> layers_;
  std::map<std::string, std::string> layer_of_;  // By port; "" for an input.
  std::map<std::string, int> last_count_;        // By the wish: where FreeName goes on.
  std::set<std::string> reserved_;
  std::set<std::string> exposed_;
  std::map<std::string, std::string> renamed_;  // Layers that take their output's name.
  std::map<std::string, Port> flattened_;
};

/// Rejects more than kMaxSampleValues, so that arithmetic on sizes cannot overflow.
void RequireSmallSample(const Shape& sample);
/// Rejects a flow whose samples were transposed.
void RequireInOrder(const Flow& flow);
/// Also one whose first axis is not the batch.
void RequireBatchFirst(const Flow& flow);

}  // namespace singa::onnx_import
