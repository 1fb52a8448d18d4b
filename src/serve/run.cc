// A model's inputs and outputs by their names.
#include <fmt/ranges.h>

#include <algorithm>

#include "model/onnx/graph_layer.h"
#include "singa-like/io/model.h"

namespace singa {
namespace {

std::vector<Tensor> InOrder(const Model::Named& given, const std::vector<std::string>& names) {
  const std::string list = fmt::format("\"{}\"", fmt::join(names, "\", \""));
  for (const auto& [name, x] : given)
    Require(std::ranges::count(names, name) > 0, "the model has no input \"{}\"; it takes {}", name,
            list);
  std::vector<Tensor> inputs;
  for (const std::string& name : names) {
    Require(given.contains(name), "the input \"{}\" is missing; the model takes {}", name, list);
    inputs.push_back(given.at(name).Detach());
  }
  return inputs;
}

// Row-major on the host, in memory that no input, weight or other output has.
Tensor Owned(const Tensor& y) {
  Tensor copy =
      Tensor::Uninitialized(y.shape(), y.device()->is_host() ? y.device() : nullptr, y.data_type());
  copy.CopyData(y);
  return copy;
}

Model::Named RunGraph(OnnxLayer& layer, const Model::Named& inputs) {
  std::vector<std::string> names;
  for (const auto& input : layer.graph().input()) names.push_back(input.name());
  Model::Named outputs;
  for (int k = 0; const Tensor& y : layer.Evaluate(InOrder(inputs, names)))
    outputs[layer.graph().output(k++).name()] = Owned(y);
  return outputs;
}

}  // namespace

Model::Named Model::Run(const Named& inputs) const {
  Require(!net().layers().empty(), "the net has no layers");
  Layer& last = *net().layers().back();
  if (auto* graph = dynamic_cast<OnnxLayer*>(&last); graph != nullptr && net().layers().size() == 1)
    return RunGraph(*graph, inputs);

  const OnnxSignature& signature = info().signature();
  std::vector<std::string> names(signature.input().begin(), signature.input().end());
  const NetConf conf = names.empty() ? net().conf() : NetConf();
  for (const InputConf& input : conf.input()) names.push_back(input.name());
  const std::vector<Tensor> x = InOrder(inputs, names);
  if (signature.output().empty()) return {{last.name(), Predict(x)}};
  Named outputs;
  for (const OnnxSignature::Output& output : signature.output()) {
    const Tensor y = Predict(x, output.layer());
    std::vector<int64_t> sizes(output.shape().begin(), output.shape().end());
    std::ranges::replace(sizes, -1, static_cast<int64_t>(y.shape(0)));
    outputs[output.name()] =
        ReshapeTo(y, sizes).AsType(onnx::TypeFor(output.type()).value_or(y.data_type()));
  }
  return outputs;
}

}  // namespace singa
