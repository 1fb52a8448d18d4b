#include "fuzz/targets/nets.h"

#include <stdexcept>

#include "io/inputs.h"
#include "io/proto_text.h"
#include "singa-like/io/model.h"
#include "singa-like/io/model_file.h"

namespace singa::fuzz {
namespace {

bool IsSmall(const Net& net) {
  auto work = static_cast<double>(Product(net.input_shape()));
  for (const auto& layer : net.layers()) {
    work += layer->flops() + static_cast<double>(layer->output_count());
    work += static_cast<double>(Product(layer->GetOutputSampleShape()));
  }
  return work < 20'000;
}

}  // namespace

void Exercise(Net& net, const ModelInfo& info) {
  // What an ONNX graph computes, and whether that fails, depends on its inputs' values.
  if (!net.layers().empty() && net.layers()[0]->layer_type() == "onnx") {
    LoadNetFromBytes(SaveNetToBytes(net, {.info = info}));
    return;
  }
  if (!IsSmall(net)) return;
  Tensor x(WithBatch(2, net.input_shape()), net.data_type());
  x.SetValue(0.5);
  Shape shape;
  try {
    const std::string file = SaveNetToBytes(net, {.info = info});
    shape = Model::FromBytes(file, {.device = "cpu", .threads = 1}).Predict(x).shape();
  } catch (const InputError& error) {
    throw std::logic_error(std::string("a net that was accepted fails: ") + error.what());
  }
  if (shape != WithBatch(2, net.output_shape()))
    throw std::logic_error("the prediction lacks the net's shape");

  if (!net.optimizer() || !net.loss()) return;
  try {
    net.TrainOnBatch(x, FitTargets(Tensor({2}, kInt), net));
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
