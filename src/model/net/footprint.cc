#include "model/net/footprint.h"

#include <algorithm>

#include "core/device/dry_device.h"
#include "core/memory.h"
#include "core/varying_axes.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/layer/layer_types.h"

namespace singa {
namespace {

// Within a small factor, which tells the nets that need no closer look.
double RoughStepBytes(const Net& net, const Tensor& x) {
  const size_t longest = std::ranges::max(x.shape());
  double values = 0;
  for (const auto& layer : net.layers()) {
    const std::vector<Tensor> params = layer->param_values();
    // A layer with many parameters has about as many values within it.
    values += static_cast<double>(x.shape(0) * std::max<size_t>(params.size(), 1)) *
              Product(WithVarying(layer->GetOutputSampleShape(), longest));
    for (const Tensor& param : params) values += param.Size();
  }
  return 4 * values * SizeOf(net.data_type());
}

}  // namespace

void RequireLayerCount(size_t count) {
  Require(count <= kMaxLayers, "a net may have {0} layers and {0} inputs, but this has more",
          kMaxLayers);
}

bool CanSketch(const google::protobuf::RepeatedPtrField<LayerConf>& layers) {
  return std::ranges::all_of(layers, IsBuiltInType, &LayerConf::type);
}

std::optional<Net> Sketch(const NetConf& conf, const NetOptions& options) {
  if (!CanSketch(conf.layer())) return std::nullopt;
  NetOptions dry = options;
  dry.device = NewDryDevice();
  return Net(conf, dry);
}

void RequireRoomForParams(const Net& sketch, const Device& device, size_t divisor) {
  const size_t bytes = sketch.device()->memory_use().peak / divisor;
  RequireMemory(device, bytes, "the net", "make its layers smaller");
}

void RequireRoomForStep(const Net& net, const std::vector<Tensor>& inputs, const Tensor& target) {
  const size_t batch = inputs[0].shape(0);
  const auto recordable = [](const auto& layer) { return TraitsOf(*layer).recordable; };
  if (IsDry(*net.device()) || RoughStepBytes(net, inputs[0]) < kNotableBytes ||
      !IsBuiltIn(*net.loss()) || !IsBuiltIn(*net.optimizer()) ||
      !std::ranges::all_of(net.layers(), recordable)) {
    return;
  }
  std::optional<Net> sketch = Sketch(net.conf(), net.options());
  if (!sketch) return;
  sketch->Compile(CreateOptimizer(net.optimizer()->conf()), CreateLoss(net.loss()->conf()));
  sketch->set_accumulate(net.accumulate());
  if (net.optimizer()->steps() > 0) sketch->TrainingState();
  const auto twin = [&](const Tensor& x) {
    return Tensor(x.shape(), sketch->device(), x.data_type());
  };
  std::vector<Tensor> twins(inputs.size());
  std::ranges::transform(inputs, twins.begin(), twin);
  const Tensor answers = twin(target);
  const size_t held = sketch->device()->memory_use().in_use;
  // The second step has the optimizer's state from the start.
  for (int step = 0; step < 2; ++step) sketch->Step(twins, answers);
  RequireMemory(*net.device(), sketch->device()->memory_use().peak - held,
                fmt::format("a training step on {} samples", batch),
                "use a smaller batch_size or net, or raise accumulate");
}

}  // namespace singa
