#include "model/onnx/graph_layer.h"

#include <algorithm>
#include <ranges>

#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "core/varying_axes.h"
#include "model/layer/compact.h"
#include "model/onnx/signature.h"
#include "model/settings.h"
#include "singa-like/core/autograd.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

using onnx::Weight;

// A weight as the filters of a convolution, or nothing.
Tensor AsFilters(const onnx::Value& value, Weight::Use use) {
  const Tensor& weight = value.tensor;
  if (use == Weight::kFilters) {
    const Tensor real = value.scale.empty() ? weight : Int8Weight{weight, value.scale}.Widened();
    return GridConvolution::Filters(real);
  }
  if ((use != Weight::kInputsByOutputs && use != Weight::kOutputsByInputs) || !value.scale.empty())
    return {};
  return Unsqueeze(use == Weight::kInputsByOutputs ? Transpose(weight) : weight, {2, 3});
}

}  // namespace

void OnnxLayer::Build(const std::vector<Shape>& in) {
  onnx::ModelProto model;
  Require(model.ParseFromString(conf().onnx_conf().model()) && model.graph().output_size() > 0,
          "its settings hold no ONNX graph; this layer is made by importing a file");
  program_ = std::make_unique<const onnx::Program>(std::move(model));
  Require(!conf().onnx_conf().takes_batches() || std::cmp_equal(in.size(), graph().input_size()),
          "its graph has {} inputs, got {}", graph().input_size(), in.size());
  std::set<std::string> roles;
  for (const Weight& weight : program_->weights()) AddWeight(weight, roles);
}

void OnnxLayer::AddWeight(const Weight& weight, std::set<std::string>& roles) {
  std::string role = weight.name;
  std::ranges::replace_if(role, [](char c) { return c <= ' ' || c > '~'; }, '_');
  if (roles.contains(role) || roles.contains(role + "_scale"))
    role += fmt::format("#{}", roles.size());
  roles.insert({role, role + "_scale"});
  const Shape& shape = weight.shape;
  Require(Product(shape) > 0, "the weight \"{}\" is empty", role);
  // Files hold a product's weight as [outputs, inputs].
  const bool transposed = weight.use == Weight::kInputsByOutputs;
  Strides strides;
  if (weight.use == Weight::kFilters && shape.size() == 4) strides = ChannelsLastStrides(shape);
  if (transposed && conf().has_int8()) strides = {1, shape[0]};
  AddParam({.role = role, .transposed = transposed, .compactable = weight.compactable()}, shape,
           ConstantFiller(0), strides);
  if (weight.compactable() && conf().has_int8())
    AddParam({.role = role + "_scale", .learnable = false}, {shape[transposed ? 1 : 0]},
             ConstantFiller(1));
}

std::optional<Shape> OnnxLayer::OutputShape(const std::vector<Shape>& /*in*/) const {
  const auto& sizes = conf().onnx_conf().output_shape();
  return sizes.empty() ? Shape{1} : Shape(sizes.begin(), sizes.end());
}

std::string OnnxLayer::LastOp() const {
  std::string value = graph().output(0).name();
  for (const onnx::NodeProto& node : std::views::reverse(graph().node())) {
    if (std::ranges::count(node.output(), value) == 0) continue;
    if (node.op_type() != "Cast" && node.op_type() != "Identity") return ToLower(node.op_type());
    value = node.input(0);
  }
  return "";
}

void OnnxLayer::RequireBatches() const {
  Require(conf().onnx_conf().takes_batches(),
          "this ONNX graph does not give a row of its first output for each row of its inputs, or "
          "its shapes depend on their values; use it with the model's run");
}

void RequireTakesBatches(const Net& net) {
  const auto layers = net.layers();
  if (const auto* graph =
          layers.empty() ? nullptr : dynamic_cast<const OnnxLayer*>(layers[0].get()))
    graph->RequireBatches();
}

void OnnxLayer::ToDevice(std::shared_ptr<Device> device) {
  place_ = device;
  Module::ToDevice(std::move(device));
}

std::vector<onnx::Value> OnnxLayer::Weights() const {
  std::vector<onnx::Value> values;
  for (size_t i = 0; const Weight& weight : program_->weights()) {
    const Tensor& value = param(i++);
    values.push_back(value.data_type() == kInt8 ? onnx::Value{value, param(i++)}
                                                : onnx::Value{value.AsType(weight.type)});
  }
  return values;
}

std::shared_ptr<const OnnxLayer::Layouts> OnnxLayer::LaidOut(
    const std::vector<onnx::Value>& values) const {
  auto layouts = std::make_shared<Layouts>(values.size());
  for (size_t i = 0; const Weight& weight : program_->weights()) {
    const onnx::Value& value = values[i];
    Layout& layout = (*layouts)[i++];
    if (const Tensor filters = AsFilters(value, weight.use); !filters.empty())
      layout.filters.emplace(filters, Tensor());
    if (weight.use == Weight::kLstmGates) layout.by_gates = onnx::InOurGateOrder(value.tensor, 4);
    if (weight.use == Weight::kGruGates) layout.by_gates = onnx::InOurGateOrder(value.tensor, 3);
  }
  return layouts;
}

std::vector<Tensor> OnnxLayer::RunGraph(const std::vector<Tensor>& inputs) {
  std::vector<onnx::Value> weights = Weights();
  std::shared_ptr<const Layouts> layouts;
  if (training() || IsRecording()) {
    for (const onnx::Value& weight : weights) {
      if (!weight.scale.empty())
        RequirePrediction(training() ? kTrain : kEval, inputs.empty() ? Tensor() : inputs[0],
                          weight.tensor);
    }
  } else {
    layouts = layouts_.Get(*this, nullptr, [&] { return LaidOut(weights); });
    for (size_t i = 0; const Layout& layout : *layouts) {
      weights[i].filters = layout.filters ? &*layout.filters : nullptr;
      weights[i++].by_gates = layout.by_gates;
    }
  }
  std::vector<onnx::Value> given = onnx::Conformed(graph(), inputs, place_);
  given.insert(given.end(), weights.begin(), weights.end());
  return program_->Run(std::move(given), place_);
}

std::vector<Tensor> OnnxLayer::Evaluate(const std::vector<Tensor>& inputs) {
  const NoGrad untracked;
  std::vector<Tensor> outputs = RunGraph(inputs);
  for (int k = 0; Tensor & y : outputs) {
    const auto stated = onnx::TypeFor(graph().output(k++).type().tensor_type().elem_type());
    if (stated && IsFloating(*stated) && IsFloating(y.data_type())) y = y.AsType(*stated);
  }
  return outputs;
}

// A graph whose batch size is fixed runs on one such batch after another. The last is filled up
// with repeated rows.
std::vector<Tensor> OnnxLayer::Compute(const std::vector<Tensor>& inputs) {
  RequireBatches();
  const size_t stated = onnx::BatchOf(graph()).value_or(kVaries);
  const size_t count = inputs[0].shape(0);
  if (count == 0) return {Tensor(WithBatch(0, WithVarying(out_sample_shape_, 0)), place_)};
  const size_t batch = stated == kVaries ? count : stated;
  std::vector<Tensor> parts;
  for (size_t begin = 0; begin < count; begin += batch) {
    const size_t rows = std::min(batch, count - begin);
    std::vector<Tensor> part = inputs;
    for (Tensor& x : part) {
      x = rows == batch ? SliceRows(x, begin, begin + rows)
                        : IndexSelect(x, 0, Minimum(Arange(batch) + begin, count - 1));
    }
    Tensor y = RunGraph(part)[0].To(place_);
    if (!IsFloating(y.data_type())) y = y.AsType(kFloat64);
    Require(y.nDim() > 0 && y.shape(0) == batch, "{} samples gave the shape {}", batch, y.shape());
    parts.push_back(SliceRows(y.nDim() == 1 ? Unsqueeze(y, 1) : y, 0, rows));
  }
  return {parts.size() == 1 ? parts[0] : Concatenate(parts)};
}

}  // namespace singa
