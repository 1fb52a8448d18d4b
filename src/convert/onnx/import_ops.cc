#include "convert/onnx/import_ops.h"

#include <algorithm>
#include <string_view>

namespace singa::onnx_import {
namespace {

struct Op {
  void (*convert)(Node&);
  int max_inputs;
  /// Those that `convert` follows or checks, or that cannot change what it gives.
  std::vector<std::string_view> attributes = {};
};

const Op* FindOp(const std::string& name) {
  constexpr int kAny = INT32_MAX;
  static const std::map<std::string, Op> ops = {
      {"Add", {Arithmetic, 2}},
      {"AveragePool",
       {Pool,
        1,
        {"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads",
         "strides"}}},
      {"BatchNormalization",
       {BatchNormalization, 5, {"epsilon", "momentum", "spatial", "training_mode"}}},
      {"Cast", {Cast, 1, {"to", "saturate"}}},
      {"CastLike", {Cast, 2, {"saturate"}}},
      {"Clip", {Clip, 3, {"min", "max"}}},
      {"Concat", {Concat, kAny, {"axis"}}},
      {"Constant",
       {Literal, 0, {"value", "value_float", "value_floats", "value_int", "value_ints"}}},
      {"ConstantOfShape", {Fill, 1, {"value"}}},
      {"Conv", {Conv, 3, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}}},
      {"Div", {Arithmetic, 2}},
      {"Dropout", {Dropout, 3, {"ratio", "seed"}}},
      {"Expand", {Fill, 2}},
      {"Flatten", {Flatten, 1, {"axis"}}},
      {"GRU",
       {Recurrent,
        6,
        {"activations", "direction", "hidden_size", "layout", "linear_before_reset"}}},
      {"Gather", {Gather, 2, {"axis"}}},
      {"Gemm", {Gemm, 3, {"alpha", "beta", "transA", "transB"}}},
      {"GlobalAveragePool", {GlobalPool, 1}},
      {"GlobalMaxPool", {GlobalPool, 1}},
      {"Identity", {Identity, 1}},
      {"LRN", {Lrn, 1, {"alpha", "beta", "bias", "size"}}},
      {"LSTM",
       {Recurrent, 8, {"activations", "direction", "hidden_size", "input_forget", "layout"}}},
      {"LeakyRelu", {Activate, 1, {"alpha"}}},
      {"MatMul", {Gemm, 2}},
      {"Max", {Bound, 2}},
      {"MaxPool",
       {Pool,
        1,
        {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order",
         "strides"}}},
      {"Min", {Bound, 2}},
      {"Mul", {Arithmetic, 2}},
      {"PRelu", {PRelu, 2}},
      {"RNN", {Recurrent, 6, {"activations", "direction", "hidden_size", "layout"}}},
      {"ReduceMax", {Reduce, 2, {"axes", "keepdims", "noop_with_empty_axes"}}},
      {"ReduceMean", {Reduce, 2, {"axes", "keepdims", "noop_with_empty_axes"}}},
      {"Relu", {Activate, 1}},
      {"Reshape", {ReshapeTo, 2, {"allowzero"}}},
      {"Shape", {ShapeOf, 1, {"start", "end"}}},
      {"Sigmoid", {Activate, 1}},
      {"Slice", {Slice, 5, {"axes", "starts", "ends"}}},
      {"Softmax", {Softmax, 1, {"axis"}}},
      {"Split", {Split, 2, {"axis", "num_outputs", "split"}}},
      {"Squeeze", {Squeeze, 2, {"axes"}}},
      {"Sub", {Arithmetic, 2}},
      {"Sum", {Sum, kAny}},
      {"Swish", {Activate, 1, {"alpha"}}},
      {"Tanh", {Activate, 1}},
      {"Transpose", {Permute, 1, {"perm"}}},
      {"Unsqueeze", {Unsqueeze, 2, {"axes"}}},
  };
  const auto found = ops.find(name);
  return found == ops.end() ? nullptr : &found->second;
}

void ConvertOrThrow(Node& node) {
  const onnx::NodeProto& proto = node.proto();
  Require(proto.domain().empty() || proto.domain() == "ai.onnx",
          "ops of the domain \"{}\" are not supported", proto.domain());
  const Op* op = FindOp(node.op());
  if (op == nullptr) Reject("the op {} is not supported", node.op());
  node.Expect(node.input_count() <= op->max_inputs, "it has too many inputs");
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    node.Expect(std::ranges::count(op->attributes, attribute.name()) > 0,
                fmt::format("the attribute {} is not supported", attribute.name()));
  }
  node.state().SpendOnInputs(proto);
  op->convert(node);
  for (int k = 0; k < proto.output_size(); ++k) {
    node.Expect(!node.Wanted(k) || node.state().values.contains(proto.output(k)),
                fmt::format("its output {} is used, which no layer gives", k + 1));
  }
}

}  // namespace

void Convert(const onnx::NodeProto& proto, Conversion* conversion) {
  Node node(proto, conversion);
  try {
    ConvertOrThrow(node);
  } catch (const InputError& error) {
    node.Expect(false, error.what());
  } catch (const Unknown&) {  // NOLINT(bugprone-empty-catch): the cause has been noted
  }
  for (const std::string& output : proto.output()) conversion->values.try_emplace(output);
}

}  // namespace singa::onnx_import
