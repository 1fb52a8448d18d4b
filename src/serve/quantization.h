// From a float net to one with int8 weights.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "serve/histogram.h"
#include "serve/raw_features.h"
#include "singa-like/model/net.h"

namespace singa {

class Quantizer {
 public:
  /// The net must outlive it.
  explicit Quantizer(const Net& net);

  /// Notes what convolutions and the readers of raw features get for a batch of the net's inputs.
  void Calibrate(const std::vector<Tensor>& inputs);
  /// The int8 net, in float32 where it is not int8, and with the same loss.
  Net Finish(const std::shared_ptr<Device>& cpu) const;

 private:
  const Net& net_;
  // By the layer's name.
  std::map<std::string, Histogram> inputs_;
  std::map<std::string, FeatureSizes> features_;
  std::set<std::string> delicate_;
};

/// The layers of a quantised net that have weight matrices, but compute in float32.
std::vector<std::string> FloatLayersOf(const Net& net);

}  // namespace singa
