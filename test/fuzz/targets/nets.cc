#include "fuzz/targets/nets.h"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "io/inputs.h"
#include "io/proto_text.h"
#include "io/text_layout.h"
#include "singa-like/io/model.h"
#include "singa-like/io/model_file.h"

namespace singa::fuzz {
namespace {

/// With 2 for each size that varies.
Shape Definite(Shape shape) {
  std::ranges::replace(shape, kVaries, 2);
  return shape;
}

bool IsSmall(const Net& net) {
  const auto values = [](const Shape& shape) {
    double product = 1;
    for (const size_t size : Definite(shape)) product *= static_cast<double>(size);
    return product;
  };
  double work = 0;
  for (const Shape& input : net.input_shapes()) work += values(input);
  for (const auto& layer : net.layers()) {
    work += layer->flops() + static_cast<double>(layer->output_count());
    work += values(layer->GetOutputSampleShape());
  }
  for (const NetParam& param : net.params()) work += values(param.value.shape());
  return work < 20'000;
}

/// Whether it may rightly refuse inputs of its own shapes, for their values or their lengths. An
/// int8 layer checks its weights when it packs them, for the first prediction.
bool IsChoosy(const Net& net) {
  const auto reads_indices = [](const auto& layer) {
    return layer->layer_type() == "onnx" || layer->layer_type() == "embedding";
  };
  return std::ranges::any_of(net.layers(), reads_indices) ||
         std::ranges::any_of(net.conf().layer(), &LayerConf::has_int8) ||
         std::ranges::any_of(net.input_shapes(), [](const Shape& shape) { return Varies(shape); });
}

std::vector<Tensor> TwoSamples(const Net& net) {
  std::vector<Tensor> inputs;
  for (const Shape& sample : net.input_shapes()) {
    const DataType type = net.input_types()[inputs.size()];
    inputs.emplace_back(WithBatch(2, Definite(sample)), type).SetValue(1);
  }
  return inputs;
}

/// Returns whether `work` was done, and not refused.
template <class Work>
bool Try(const Work& work) try {
  work();
  return true;
} catch (const InputError&) {
  return false;
}

template <class Work>
auto MustDo(const Work& work) try {
  return work();
} catch (const InputError& error) {
  throw std::logic_error(std::string("a net that was accepted fails: ") + error.what());
}

Model ThroughFile(const Net& net, const ModelInfo& info) {
  return MustDo([&] {
    return Model::FromBytes(SaveNetToBytes(net, {.info = info}), {.device = "cpu", .threads = 1});
  });
}

/// Gives the model a text or a table's row, which it reads as its file says.
void ServeRawSamples(const Model& model) {
  const ModelInfo& info = model.info();
  if (ContinuesText(info)) Try([&] { model.Generate("ab", {.tokens = 4, .seed = 0}); });
  if (info.has_text()) Try([&] { model.Embed({"ab a", ""}); });
  if (!info.has_table()) return;
  for (const char* cell : {"", "1", "at the door", "2024-01-31 10:00"}) {
    Model::Row row;
    for (const auto& column : info.table().column()) row[column.name()] = cell;
    Try([&] { model.PredictRow(row); });
  }
}

}  // namespace

void Exercise(Net& net, const ModelInfo& info) {
  if (!IsSmall(net)) return;
  const Model model = ThroughFile(net, info);
  ServeRawSamples(model);
  const std::vector<Tensor> x = TwoSamples(net);
  if (IsChoosy(net)) {
    if (!Try([&] { model.Predict(x); })) return;
  } else if (MustDo([&] { return model.Predict(x); }).shape() != WithBatch(2, net.output_shape())) {
    throw std::logic_error("the prediction lacks the net's shape");
  }

  std::optional<Model> int8;
  if (Try([&] { int8 = model.Quantize(); }))
    Try([&] { ThroughFile(int8->net(), info).Predict(x); });

  if (!net.optimizer() || !net.loss()) return;
  try {
    Try([&] { net.Step(x, FitTargets(Tensor({2}, kInt), net)); });
    net.TakeMetrics();
  } catch (const DivergenceError&) {
    return;  // As any weights and any learning rate may.
  }
}

std::string InBinary(std::string_view bytes, google::protobuf::Message&& message) {
  try {
    ParseProtoText(std::string(bytes), &message);
    return message.SerializeAsString();
  } catch (const InputError&) {
    return std::string(bytes);
  }
}

}  // namespace singa::fuzz
