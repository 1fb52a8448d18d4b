#include "support/models.h"

#include "singa-like/model/registry.h"

namespace singa::test {

std::shared_ptr<Layer> SetUpLayer(const std::string& type, const std::string& settings,
                                  const std::vector<Shape>& samples,
                                  const std::shared_ptr<Device>& device, DataType data_type) {
  std::shared_ptr<Layer> layer = CreateLayer(type);
  layer->ToDevice(device);
  layer->AsType(data_type);
  const auto conf = Parse<LayerConf>(settings);
  samples.size() == 1 ? layer->Setup(samples[0], conf) : layer->Setup(samples, conf);
  return layer;
}

void CompileWith(Net& net, const std::string& optimizer) {
  net.Compile(CreateOptimizer(Parse<OptimizerConf>(optimizer)), CreateLoss());
}

std::vector<Tensor> StateOf(const Net& net) {
  std::vector<Tensor> state;
  for (const NetParam& param : net.params()) state.push_back(param.value.Clone());
  for (const NetParam& param : net.params()) {
    if (param.optimizer == nullptr) continue;
    for (const auto& [name, kept] : param.optimizer->State(param.name, param.value)) {
      state.push_back(kept.Clone());
    }
  }
  return state;
}

testing::AssertionResult AllNear(const std::vector<Tensor>& actual,
                                 const std::vector<Tensor>& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " tensors, not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i].empty() && expected[i].empty()) continue;
    testing::AssertionResult result = Near(actual[i], expected[i], tolerance);
    if (!result) return result << " in tensor " << i;
  }
  return testing::AssertionSuccess();
}

std::string ModelTest::SetupError(const std::string& layer_type, const Shape& sample,
                                  const std::string& settings) const {
  SCOPED_TRACE(settings);
  return Rejection([&] { MakeLayer(layer_type, sample, settings); });
}

Net ModelTest::MakeNet(const std::string& conf, NetOptions options) const {
  options.device = device();
  options.data_type = type();
  return Net(Parse<NetConf>(conf), options);
}

}  // namespace singa::test
