// Layers and nets from their text form, on a test's target.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "singa-like/model/net.h"
#include "support/confs.h"
#include "support/numeric.h"

namespace singa::test {

/// A layer that is set up for samples of the given shapes. `settings` is a LayerConf's text.
std::shared_ptr<Layer> SetUpLayer(const std::string& type, const std::string& settings,
                                  const std::vector<Shape>& samples,
                                  const std::shared_ptr<Device>& device, DataType data_type);

/// Gives the net softmax cross-entropy, and an optimizer from an OptimizerConf's text.
void CompileWith(Net& net, const std::string& optimizer);

/// Copies of a net's parameters and running statistics, then of its optimizer's state.
std::vector<Tensor> StateOf(const Net& net);

/// Near for each pair of tensors. Empty ones must be so in both.
testing::AssertionResult AllNear(const std::vector<Tensor>& actual,
                                 const std::vector<Tensor>& expected, double tolerance = 0);

class ModelTest : public DeviceTest {
 protected:
  std::shared_ptr<Layer> MakeLayer(const std::string& layer_type, const Shape& sample,
                                   const std::string& settings = "") const {
    return SetUpLayer(layer_type, settings, {sample}, device(), type());
  }
  /// The message with which Setup rejects these settings.
  std::string SetupError(const std::string& layer_type, const Shape& sample,
                         const std::string& settings) const;
  /// From a NetConf's text. The device and type in `options` become the target's.
  Net MakeNet(const std::string& conf, NetOptions options = {}) const;
};

}  // namespace singa::test
