// Each built-in layer as ONNX's nodes.
#include <algorithm>
#include <array>
#include <string_view>

#include "convert/onnx/export_graph.h"
#include "model/built_in.h"
#include "singa-like/model/layer/concat.h"
#include "singa-like/model/layer/convolution.h"
#include "singa-like/model/layer/dense.h"
#include "singa-like/model/layer/pooling.h"
#include "singa-like/model/layer/prelu.h"
#include "singa-like/model/layer/slice.h"
#include "singa-like/model/layer/softmax.h"

namespace singa::onnx {
namespace {

template <class Sizes>
IntList AsIntList(const Sizes& sizes) {
  return IntList(sizes.begin(), sizes.end());
}

std::string WriteParam(const LayerToWrite& it, size_t i, const Tensor& value, GraphWriter* graph) {
  return graph->Constant(it.owner + "." + it.layer.param_info(i).role, value);
}

/// `x`, then the layer's parameters as model files hold them.
NameList WithWrittenParams(const std::string& x, const LayerToWrite& it, GraphWriter* graph) {
  const std::vector<Tensor> params = it.layer.param_values();
  NameList names(params.size() + 1, x);
  for (size_t i = 0; i < params.size(); ++i)
    names[i + 1] = WriteParam(it, i, it.layer.param_info(i).OnDisk(params[i]), graph);
  return names;
}

/// An op on the input and the only parameter, shaped so that it broadcasts along the channels.
void WriteChannelOp(const char* op, const LayerToWrite& it, GraphWriter* graph) {
  const Tensor values = it.layer.param_values()[0];
  Shape shape(it.layer.in_sample_shape().size(), 1);
  shape[0] = values.Size();
  graph->Node(op, {it.inputs[0], WriteParam(it, 0, Reshape(values, shape), graph)}, it.outputs);
}

void WriteDense(const LayerToWrite& it, GraphWriter* graph) {
  std::string x = it.inputs[0];
  if (it.layer.in_sample_shape().size() != 1)
    x = graph->Node("Flatten", {x}, {graph->Claim(it.Part("flatten"))}).Int("axis", 1).output();
  graph->Node("Gemm", WithWrittenParams(x, it, graph), it.outputs).Int("transB", 1);
}

WrittenNode WithWindow(WrittenNode node, const Window& window) {
  const auto [height, width] = window.pad;
  return node.Ints("kernel_shape", AsIntList(window.kernel))
      .Ints("strides", AsIntList(window.stride))
      .Ints("pads", AsIntList(Shape{height, width, height, width}));
}

void WriteConvolution(const LayerToWrite& it, GraphWriter* graph) {
  const auto& layer = dynamic_cast<const Convolution&>(it.layer);
  const auto list = [&](std::initializer_list<size_t WindowAxis::*> settings) {
    IntList values;
    for (const auto setting : settings) {
      for (const WindowAxis& w : layer.window()) values.push_back(static_cast<int64_t>(w.*setting));
    }
    return values;
  };
  graph->Node("Conv", WithWrittenParams(it.inputs[0], it, graph), it.outputs)
      .Ints("kernel_shape", list({&WindowAxis::kernel}))
      .Ints("strides", list({&WindowAxis::stride}))
      .Ints("pads", list({&WindowAxis::before, &WindowAxis::after}))
      .Ints("dilations", list({&WindowAxis::dilation}))
      .Int("group", static_cast<int64_t>(layer.spec().groups));
}

std::string WritePoolNode(const PoolingSpec& spec, const std::string& x, const std::string& output,
                          GraphWriter* graph) {
  WrittenNode node =
      WithWindow(graph->Node(spec.maximum ? "MaxPool" : "AveragePool", {x}, {output}), spec.window);
  if (spec.ceil) node.Int("ceil_mode", 1);
  // Without padding both rules agree, and this leaves no doubt about what hangs over the edge.
  if (!spec.maximum && spec.window.pad != Window().pad) node.Int("count_include_pad", 1);
  return output;
}

// Opset 17's ceil_mode keeps a window that starts beyond the input. Leaving that out is rounding
// down, so a side may round down although the layer rounds up. If the two sides then differ, each
// is pooled on its own, which gives the same maximum and the same average.
void WritePooling(const LayerToWrite& it, GraphWriter* graph) {
  const PoolingConf& conf = it.conf.pooling_conf();
  if (conf.global_pooling()) {
    graph->Node(conf.pool() == PoolingConf::MAX ? "GlobalMaxPool" : "GlobalAveragePool", it.inputs,
                it.outputs);
    return;
  }
  const Shape& in = it.layer.in_sample_shape();
  const Shape out = it.layer.GetOutputSampleShape();
  PoolingSpec spec = dynamic_cast<const Pooling&>(it.layer).SpecFor(WithBatch(1, in));
  std::array<PoolingSpec, 2> sides;
  bool rounds_down = false;
  for (size_t axis = 0; axis < 2; ++axis) {
    Window& side = sides[axis].window;
    side.kernel[axis] = spec.window.kernel[axis];
    side.stride[axis] = spec.window.stride[axis];
    side.pad[axis] = spec.window.pad[axis];
    const size_t travel = in[axis + 1] + (2 * side.pad[axis]) - side.kernel[axis];
    const size_t reach = (out[axis + 1] - 1) * side.stride[axis];
    sides[axis].maximum = spec.maximum;
    sides[axis].ceil = reach > travel;
    rounds_down |= reach < travel;
  }
  spec.ceil = sides[0].ceil || sides[1].ceil;
  if (spec.ceil && rounds_down) {
    const std::string x =
        WritePoolNode(sides[0], it.inputs[0], graph->Claim(it.Part("height")), graph);
    WritePoolNode(sides[1], x, it.outputs[0], graph);
  } else {
    WritePoolNode(spec, it.inputs[0], it.outputs[0], graph);
  }
}

void WriteBatchNorm(const LayerToWrite& it, GraphWriter* graph) {
  const BatchNormConf& conf = it.conf.batchnorm_conf();
  graph->Node("BatchNormalization", WithWrittenParams(it.inputs[0], it, graph), it.outputs)
      .Float("epsilon", conf.epsilon())
      .Float("momentum", conf.has_factor() ? 1 - conf.factor() : conf.momentum());
}

// ONNX's LRN puts an even window's spare channel on the other side, and ONNX Runtime has it only
// for images, odd windows and alpha and beta above 0. The rest is spelt out: the channels become
// the rows of an image, over which the squares are averaged.
void WriteLrn(const LayerToWrite& it, GraphWriter* graph) {
  const LRNConf& conf = it.conf.lrn_conf();
  const Shape& in = it.layer.in_sample_shape();
  const int64_t size = conf.local_size();
  if (in.size() == 3 && size % 2 == 1 && conf.alpha() > 0 && conf.beta() > 0) {
    graph->Node("LRN", it.inputs, it.outputs)
        .Int("size", size)
        .Float("alpha", conf.alpha())
        .Float("beta", conf.beta())
        .Float("bias", conf.k());
    return;
  }
  const auto step = [&](const char* op, const NameList& inputs, const char* part) {
    return graph->Node(op, inputs, {graph->Claim(it.Part(part))});
  };
  const std::string rows = graph->ReshapeSamples(it.inputs[0], {1, in[0], Product(in) / in[0]},
                                                 graph->Claim(it.Part("rows")));
  std::string y = step("Mul", {rows, rows}, "squares").output();
  y = step("AveragePool", {y}, "mean")
          .Ints("kernel_shape", {size, 1})
          .Ints("pads", {size / 2, 0, (size - 1) / 2, 0})
          .Int("count_include_pad", 1)
          .output();
  y = step("Mul", {y, graph->Scalar(it.Part("alpha"), conf.alpha())}, "scaled").output();
  y = step("Add", {y, graph->Scalar(it.Part("k"), conf.k())}, "base").output();
  y = step("Pow", {y, graph->Scalar(it.Part("beta"), conf.beta())}, "divisor").output();
  graph->ReshapeSamples(step("Div", {rows, y}, "quotient").output(), in, it.outputs[0]);
}

void WriteRelu(const LayerToWrite& it, GraphWriter* graph) {
  const double slope = it.conf.relu_conf().negative_slope();
  WrittenNode node = graph->Node(slope == 0 ? "Relu" : "LeakyRelu", it.inputs, it.outputs);
  if (slope != 0) node.Float("alpha", slope);
}

void WritePRelu(const LayerToWrite& it, GraphWriter* graph) {
  if (!dynamic_cast<const PReLU&>(it.layer).channels_last())
    return WriteChannelOp("PRelu", it, graph);
  graph->Node("PRelu", WithWrittenParams(it.inputs[0], it, graph), it.outputs);
}

void WriteSoftmax(const LayerToWrite& it, GraphWriter* graph) {
  graph->Node("Softmax", it.inputs, it.outputs)
      .Int("axis", static_cast<int64_t>(dynamic_cast<const Softmax&>(it.layer).axis()));
}

void WriteSwish(const LayerToWrite& it, GraphWriter* graph) {
  const WrittenNode gate = graph->Node("Sigmoid", it.inputs, {graph->Claim(it.Part("sigmoid"))});
  graph->Node("Mul", {it.inputs[0], gate.output()}, it.outputs);
}

void WriteClip(const LayerToWrite& it, GraphWriter* graph) {
  const ClipConf& conf = it.conf.clip_conf();
  NameList inputs = {it.inputs[0], conf.has_min() ? graph->Scalar(it.Part("min"), conf.min()) : ""};
  if (conf.has_max()) inputs.push_back(graph->Scalar(it.Part("max"), conf.max()));
  graph->Node("Clip", inputs, it.outputs);
}

void WriteCopies(const LayerToWrite& it, GraphWriter* graph) {
  for (const std::string& output : it.outputs) graph->Node("Identity", it.inputs, {output});
}

void WriteSum(const LayerToWrite& it, GraphWriter* graph) {
  graph->Node(it.inputs.size() == 2 ? "Add" : "Sum", it.inputs, it.outputs);
}

void WriteConcat(const LayerToWrite& it, GraphWriter* graph) {
  graph->Node("Concat", it.inputs, it.outputs)
      .Int("axis", static_cast<int64_t>(dynamic_cast<const Concat&>(it.layer).axis()));
}

void WriteSlice(const LayerToWrite& it, GraphWriter* graph) {
  const size_t axis = dynamic_cast<const Slice&>(it.layer).axis();
  Shape sizes(it.outputs.size());
  for (int k = 0; size_t& size : sizes) size = it.layer.GetOutputSampleShape(k++)[axis - 1];
  graph
      ->Node("Split", {it.inputs[0], graph->Integers(it.Part("sizes"), AsIntList(sizes))},
             it.outputs)
      .Int("axis", static_cast<int64_t>(axis));
}

struct LayerWriter {
  std::string_view type;
  void (*write)(const LayerToWrite& it, GraphWriter* graph);
};

constexpr auto kLayerWriters = std::to_array<LayerWriter>({
    {"add", WriteSum},
    {"batchnorm", WriteBatchNorm},
    {"bias", [](const LayerToWrite& it, GraphWriter* g) { WriteChannelOp("Add", it, g); }},
    {"clip", WriteClip},
    {"concat", WriteConcat},
    {"convolution", WriteConvolution},
    {"dense", WriteDense},
    {"diff_dense", WriteDense},
    {"dropout", WriteCopies},
    {"flatten", [](const LayerToWrite& it,
                   GraphWriter* g) { g->Node("Flatten", it.inputs, it.outputs).Int("axis", 1); }},
    {"identity", WriteCopies},
    {"lrn", WriteLrn},
    {"onnx", WriteImported},
    {"pooling", WritePooling},
    {"prelu", WritePRelu},
    {"relu", WriteRelu},
    {"rnn", WriteRnn},
    {"scale", [](const LayerToWrite& it, GraphWriter* g) { WriteChannelOp("Mul", it, g); }},
    {"sigmoid",
     [](const LayerToWrite& it, GraphWriter* g) { g->Node("Sigmoid", it.inputs, it.outputs); }},
    {"slice", WriteSlice},
    {"softmax", WriteSoftmax},
    {"split", WriteCopies},
    {"swish", WriteSwish},
    {"tanh",
     [](const LayerToWrite& it, GraphWriter* g) { g->Node("Tanh", it.inputs, it.outputs); }},
});

const LayerWriter* FindLayerWriter(const Layer& layer) {
  return std::ranges::find(kLayerWriters, layer.layer_type(), &LayerWriter::type);
}

}  // namespace

bool CanWrite(const Layer& layer) {
  const std::string type = layer.layer_type();
  const auto* dense = dynamic_cast<const Dense*>(&layer);
  if (dense != nullptr && !dense->flattens()) return false;
  const auto* pooling = dynamic_cast<const Pooling*>(&layer);
  if (pooling != nullptr && !pooling->is_planar()) return false;
  const bool reads_sizes = type == "lrn" || type == "pooling" || type == "slice";
  if (reads_sizes && Varies(layer.in_sample_shape())) return false;
  return IsBuiltIn(layer) && FindLayerWriter(layer) != kLayerWriters.end();
}

bool RunsInDouble(const Layer& layer) {
  const std::string type = layer.layer_type();
  if (type != "pooling") return type != "convolution" && type != "lrn" && type != "rnn";
  LayerConf conf;
  layer.ToProto(&conf);
  return conf.pooling_conf().pool() == PoolingConf::MAX && !conf.pooling_conf().global_pooling();
}

void WriteLayer(const LayerToWrite& it, GraphWriter* graph) {
  FindLayerWriter(it.layer)->write(it, graph);
}

}  // namespace singa::onnx
