// The graph of a module that is a model by itself.
#include <fmt/format.h>

#include <algorithm>

#include "convert/onnx/export_model.h"
#include "convert/onnx/export_trace.h"
#include "core/varying_axes.h"
#include "model/net/access.h"
#include "model/net/graph.h"
#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

/// A size that differs between samples is left open, as the batch's if it always is that.
void AddModuleOutput(const FunctionToWrite& function, size_t k, GraphWriter* graph) {
  const size_t place = function.inputs.size() + k;
  const Tensor& first = function.samples.to_trace[0][place];
  Shape shape = first.shape();
  bool has_rows = !shape.empty();
  for (const auto* samples : {&function.samples.to_trace, &function.samples.to_check}) {
    for (const Tensors& sample : *samples) {
      shape = WhereAlike(shape, sample[place].shape());
      has_rows = has_rows && sample[place].shape(0) == sample[0].shape(0);
    }
  }
  graph->AddOutput(function.outputs[k], has_rows ? SampleShape(shape) : shape,
                   Working(first.data_type()));
  auto& dims = *graph->proto()
                    .mutable_output()
                    ->rbegin()
                    ->mutable_type()
                    ->mutable_tensor_type()
                    ->mutable_shape()
                    ->mutable_dim();
  if (!has_rows) dims.DeleteSubrange(0, 1);
}

}  // namespace

Net NetWithInputs(Layer& module, const std::vector<InputConf>& inputs) {
  NetConf conf;
  conf.mutable_input()->Assign(inputs.begin(), inputs.end());
  NetOptions options;
  for (const Tensor& value : module.param_values()) {
    options.device = value.device();
    if (value.data_type() == kFloat64) options.data_type = kFloat64;
  }
  return Net(conf, options);
}

void WriteModule(Layer& module, const Net& shell, GraphWriter* graph) {
  FunctionToWrite function = {
      [&](const Tensors& x) { return module.Call(kEval, x); }, {}, {}, {}, {}};
  for (size_t i = 0; const Tensor& value : module.param_values()) {
    const ParamInfo info = module.param_info(i++);
    function.params.emplace_back(info.role, info.OnDisk(value));
  }
  for (const Graph::Value& input : NetAccess::GraphOf(shell).values())
    graph->AddInput(function.inputs.emplace_back(graph->Claim(input.name)), input.shape,
                    input.type);
  DrawSamplesFor(InputsOf(shell), &function);
  const size_t outputs = function.samples.to_trace[0].size() - function.inputs.size();
  Require(outputs > 0, "it gives no output");
  for (size_t k = 0; k < outputs; ++k)
    function.outputs.push_back(
        graph->Claim(outputs == 1 ? "output" : fmt::format("output{}", k + 1)));
  WriteTraced(function, graph);
  for (size_t k = 0; k < outputs; ++k) AddModuleOutput(function, k, graph);
}

}  // namespace singa::onnx
