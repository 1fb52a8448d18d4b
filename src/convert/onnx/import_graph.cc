#include "convert/onnx/import_graph.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "convert/onnx/import_info.h"
#include "convert/onnx/import_limits.h"
#include "convert/onnx/import_net.h"
#include "convert/onnx/import_tensors.h"
#include "core/varying_axes.h"
#include "io/target_scaling.h"
#include "model/net/footprint.h"
#include "model/onnx/signature.h"
#include "model/settings.h"
#include "singa-like/core/log.h"
#include "singa-like/core/platform.h"

namespace singa::onnx_import {
namespace {

using Constants = std::map<std::string, Tensor>;

bool Rearranges(const onnx::NodeProto& node) {
  return node.op_type() == "Slice" || node.op_type() == "Concat" || node.op_type() == "Unsqueeze";
}

// Rewrites a graph such that it holds only the nodes that its outputs need, and its constants as
// initializers with raw data. The values of weights are taken out.
class Tidier {
 public:
  Tidier(const std::filesystem::path& folder, int64_t opset) : reader_(folder), opset_(opset) {}

  void Tidy(onnx::GraphProto* graph, bool is_main) {
    DropUnneeded(graph);
    Constants constants;
    std::set<std::string> may_learn;
    std::set<std::string> initializers;
    for (const onnx::TensorProto& tensor : graph->initializer()) {
      initializers.insert(tensor.name());
      if (!read_.contains(tensor.name())) continue;
      Take(tensor.name(), tensor, constants);
      may_learn.insert(tensor.name());
    }
    for (const auto& tensor : graph->sparse_initializer())
      obstacles.Add(fmt::format("tensor \"{}\"", tensor.values().name()),
                    "sparse tensors are not supported");
    onnx::GraphProto tidied;
    for (onnx::NodeProto& node : *graph->mutable_node()) {
      At(onnx::PlaceOf(node), [&] {
        if (node.op_type() == "Constant" && node.domain().empty())
          return TakeConstantNode(node, constants);
        if (Inspect(&node) && is_main && FoldIntoWeight(node, constants, may_learn)) return;
        node.clear_doc_string();
        *tidied.add_node() = std::move(node);
      });
    }
    for (const auto& input : graph->input()) {
      if (!initializers.contains(input.name())) *tidied.add_input() = input;
    }
    *tidied.mutable_output() = graph->output();
    *graph = std::move(tidied);
    DropUnneeded(graph);
    for (const auto& [name, values] : constants) {
      if (read_.contains(name))
        Store(name, values, is_main && may_learn.contains(name), graph->add_initializer());
    }
  }

  bool from_pytorch = false;
  Obstacles obstacles;
  /// In the order of their initializers.
  std::vector<Tensor> weights;

 private:
  void NoteReads(const onnx::NodeProto& node) {
    const onnx::Op* op = onnx::FindOp(node.op_type());
    constexpr std::array kPassing = {"Cast",  "Concat",  "Identity", "Reshape",
                                     "Slice", "Squeeze", "Unsqueeze"};
    const bool makes_settings = std::ranges::count(kPassing, node.op_type()) > 0 &&
                                node.output_size() == 1 && settings_.contains(node.output(0));
    for (size_t i = 0; const std::string& name : node.input()) {
      read_.insert(name);
      if (makes_settings || (op != nullptr && i < op->inputs.size() &&
                             (op->inputs[i] == 's' || op->inputs[i] == 'S')))
        settings_.insert(name);
      ++i;
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      for (const onnx::NodeProto& inner : attribute.g().node()) NoteReads(inner);
      for (const auto& output : attribute.g().output()) read_.insert(output.name());
    }
  }

  void DropUnneeded(onnx::GraphProto* graph) {
    read_.clear();
    settings_.clear();
    for (const auto& output : graph->output()) read_.insert(output.name());
    google::protobuf::RepeatedPtrField<onnx::NodeProto> needed;
    for (onnx::NodeProto& node : std::views::reverse(*graph->mutable_node())) {
      if (std::ranges::none_of(node.output(), [&](const std::string& name) {
            return !name.empty() && read_.contains(name);
          }))
        continue;
      NoteReads(node);
      if (Rearranges(node) && lstm_parts_.contains(node.output(0)))
        lstm_parts_.insert(node.input().begin(), node.input().end());
      for (int i = 1; node.op_type() == "LSTM" && i < std::min(node.input_size(), 4); ++i)
        lstm_parts_.insert(node.input(i));
      *needed.Add() = std::move(node);
    }
    std::reverse(needed.pointer_begin(), needed.pointer_end());
    graph->mutable_node()->Swap(&needed);
  }

  // Empty if its type is an obstacle.
  Tensor Read(const std::string& name, const onnx::TensorProto& tensor) {
    const std::string place = fmt::format("tensor \"{}\"", name);
    const std::optional<DataType> type = onnx::TypeFor(tensor.data_type());
    if (!type) {
      obstacles.Add(place,
                    fmt::format("the element type number {} is not supported", tensor.data_type()));
      return {};
    }
    const Constant constant = At(place, [&] { return reader_.Read(tensor); });
    return *type == kInt64 ? constant.exact : constant.values.AsType(onnx::Working(*type));
  }

  void Take(const std::string& name, const onnx::TensorProto& tensor, Constants& constants) {
    if (Tensor values = Read(name, tensor); !values.empty()) constants[name] = std::move(values);
  }

  void TakeConstantNode(const onnx::NodeProto& node, Constants& constants) {
    Require(node.attribute_size() == 1, "it needs one attribute");
    const onnx::AttributeProto& a = node.attribute(0);
    const std::string& name = node.output(0);
    const auto list = [](const auto& field) {
      return Tensor::From({static_cast<size_t>(field.size())},
                          std::vector(field.begin(), field.end()));
    };
    if (a.name() == "value") return Take(name, a.t(), constants);
    if (a.name() == "value_float") {
      constants[name] = Full({}, a.f());
    } else if (a.name() == "value_int") {
      constants[name] = Full({}, a.i(), nullptr, kInt64);
    } else if (a.name() == "value_floats" || a.name() == "value_ints") {
      constants[name] = a.name() == "value_ints" ? list(a.ints()) : list(a.floats());
    } else {
      obstacles.Add(onnx::PlaceOf(node),
                    fmt::format("the attribute {} is not supported", a.name()));
    }
  }

  // Whether it can run.
  bool Inspect(onnx::NodeProto* node) {
    bool runs = true;
    onnx::FindProblems(*node, [&](const std::string& problem) {
      obstacles.Add(onnx::PlaceOf(*node), problem);
      runs = false;
    });
    for (onnx::AttributeProto& attribute : *node->mutable_attribute()) {
      if (from_pytorch && attribute.s() == "align_corners")
        attribute.set_s(std::string(onnx::kPyTorchCorners));
      if (attribute.has_g()) Tidy(attribute.mutable_g(), false);
      if (!attribute.has_t()) continue;
      const Tensor values = Read(node->name(), attribute.t());
      if (!values.empty()) Store("", values, false, &(*attribute.mutable_t() = {}));
    }
    return runs;
  }

  // Quantised weights learn as real ones. PyTorch writes weights that happen to be equal as one
  // and its Identity, but they must learn apart, and it rearranges an LSTM's within the graph.
  bool FoldIntoWeight(const onnx::NodeProto& node, Constants& constants,
                      std::set<std::string>& may_learn) {
    const std::string& op = node.op_type();
    if (op != "Identity" && op != "DequantizeLinear" &&
        !(Rearranges(node) && lstm_parts_.contains(node.output(0))))
      return false;
    const auto& host = Platform::GetDefaultDevice();
    onnx::Call call = {.node = node, .opset = opset_, .inputs = {}, .device = host, .host = host};
    size_t count = 0;
    for (const std::string& name : node.input()) {
      if (!constants.contains(name)) return false;
      count += call.inputs.emplace_back(onnx::Value{constants.at(name)}).tensor.Size();
    }
    if (!may_learn.contains(node.input(0)) ||
        made_ + count > kMaxValuesMade.For(reader_.values_read()))
      return false;
    made_ += count;
    constants[node.output(0)] = onnx::FindOp(op)->run(call)[0];
    may_learn.insert(node.output(0));
    return true;
  }

  // Single numbers are settings, and huge values mark a mask.
  void Store(const std::string& name, const Tensor& values, bool may_learn,
             onnx::TensorProto* tensor) {
    tensor->set_name(name);
    tensor->set_data_type(onnx::CodeOf(values.data_type()));
    for (const size_t size : values.shape()) tensor->add_dims(static_cast<int64_t>(size));
    if (may_learn && IsFloating(values.data_type()) && values.nDim() > 0 && values.Size() > 0 &&
        !settings_.contains(name) && Max(Abs(values)).Item() < 1e4) {
      return weights.push_back(values);
    }
    std::string& bytes = *tensor->mutable_raw_data();
    WriteElements(values, [&](std::string_view piece) { bytes += piece; });
  }

  TensorReader reader_;
  int64_t opset_;
  size_t made_ = 0;
  std::set<std::string> lstm_parts_;
  std::set<std::string> read_, settings_;  // Of the graph that was last rid of unneeded nodes.
};

void StateSample(const Shape& sample, onnx::GraphProto* graph) {
  Require(graph->input_size() == 1, "input_shape is for a model with one input, but this has {}",
          graph->input_size());
  const Shape stated =
      onnx::StatedShape(graph->input(0)).value_or(Shape(sample.size() + 1, kVaries));
  Require(!stated.empty() && Matches(sample, SampleShape(stated)),
          "input_shape {} does not suit the model's {}", sample, stated);
  auto& shape = *graph->mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape();
  while (std::cmp_less_equal(shape.dim_size(), sample.size())) shape.add_dim();
  for (int i = 1; const size_t size : sample) {
    if (size != kVaries) shape.mutable_dim(i)->set_dim_value(static_cast<int64_t>(size));
    ++i;
  }
}

// A graph that takes no batches is fed by run alone, so the net's input is a token one.
void AddGraphInputs(const onnx::GraphProto& graph, bool takes_batches, ForeignNet* foreign,
                    LayerConf* layer) {
  if (!takes_batches) return foreign->conf.add_input()->add_shape(1);
  for (const onnx::ValueInfoProto& stated : graph.input()) {
    InputConf& input = *foreign->conf.add_input();
    if (graph.input_size() > 1) input.set_name(stated.name());
    const Shape sample = SampleShape(onnx::StatedShape(stated).value_or(Shape{0}));
    RequireSmallSample(WithVarying(sample, 1));
    input.mutable_shape()->Assign(sample.begin(), sample.end());
    const DataType type = onnx::TypeOf(stated);
    if (!IsFloating(type)) input.set_type(Name(type == kInt8 ? kInt : type));
    layer->add_input(input.name());
    if (input.name() == layer->name()) layer->set_name(layer->name() + "_");
  }
}

// The graph itself scales its inputs and outputs, so the loss now sees the targets' own units.
void LeaveScalingToGraph(ForeignNet* foreign) {
  std::optional<LossConf>& loss = foreign->loss;
  if (loss && ToLower(loss->type()) == "huber" && ScalesTargets(foreign->info)) {
    const auto [low, high] = std::ranges::minmax(TargetScaling::Of(foreign->info).stds);
    if (low == high) {
      loss->set_delta(loss->delta() * low);
    } else {
      Warn(
          "the Huber loss's delta counted each target's standard deviations, but now counts the "
          "targets' own units, so the loss differs from the original model's");
    }
  }
  // That the inputs need no more normalisation is then known, and a job may not add any unasked.
  if (foreign->info.has_preprocessing()) foreign->info.mutable_preprocessing()->Clear();
  ClearTargetScaling(&foreign->info);
}

}  // namespace

ForeignNet ConvertToOneLayer(onnx::ModelProto model, int64_t opset,
                             const std::filesystem::path& folder, const Shape& input_shape) {
  ForeignNet foreign;
  ReadMetadata(model, &foreign);
  LeaveScalingToGraph(&foreign);

  onnx::ModelProto kept;
  kept.add_opset_import()->set_version(opset);
  onnx::GraphProto& graph = *kept.mutable_graph();
  graph.Swap(model.mutable_graph());
  Tidier tidier(folder, opset);
  tidier.from_pytorch = model.producer_name() == "pytorch" || model.producer_name() == "singa-like";
  tidier.Tidy(&graph, true);
  for (const auto* values : {&graph.input(), &graph.output()}) {
    for (const onnx::ValueInfoProto& value : *values) {
      const auto type = onnx::TypeFor(value.type().tensor_type().elem_type());
      if (type == kFloat64) foreign.data_type = kFloat64;
      if (!type && (value.has_type() || values == &graph.input()))
        tidier.obstacles.Add(fmt::format("value \"{}\"", value.name()),
                             "it is not a tensor of a supported type");
    }
  }
  tidier.obstacles.Refuse("import it");
  for (const Tensor& weight : tidier.weights) {
    if (weight.data_type() == kFloat64) foreign.data_type = kFloat64;
  }
  if (!input_shape.empty()) StateSample(input_shape, &graph);

  LayerConf layer;
  layer.set_name("graph");
  layer.set_type("onnx");
  OnnxConf& conf = *layer.mutable_onnx_conf();
  conf.set_model(kept.SerializeAsString());
  const std::optional<Shape> sample = onnx::OutputSampleOf(onnx::Program(kept));
  conf.set_takes_batches(sample.has_value());
  if (sample) conf.mutable_output_shape()->Assign(sample->begin(), sample->end());
  AddGraphInputs(graph, sample.has_value(), &foreign, &layer);
  *foreign.conf.add_layer() = std::move(layer);

  const Net sketch = Sketch(foreign.conf, {.data_type = foreign.data_type}).value();
  for (size_t i = 0; const NetParam& param : sketch.params())
    foreign.tensors[param.name] = param.info.OnDisk(tidier.weights.at(i++));
  return foreign;
}

}  // namespace singa::onnx_import
