// A net, with what is done before and after it, as an ONNX file.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "convert/foreign_net.h"
#include "convert/onnx/export_graph.h"
#include "convert/onnx/export_trace.h"
#include "convert/onnx/metadata.h"
#include "io/file.h"
#include "io/inputs.h"
#include "io/proto_binary.h"
#include "io/proto_text.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/loss/reading.h"
#include "model/net/access.h"
#include "model/net/graph.h"
#include "model/onnx/op.h"
#include "singa-like/core/autograd.h"
#include "singa-like/core/log.h"
#include "singa-like/train/interchange.h"

namespace singa {
namespace onnx {
namespace {

constexpr int64_t kWrittenOpset = 17;
// From this one on, the ops that we can import mean what they do in that.
constexpr int64_t kOldestLikeWritten = 13;
constexpr const char* kExportAction = "write the net as ONNX";

/// Writes a net's graph. Values keep their names where they can.
class NetWriter {
 public:
  NetWriter(const Net& net, const ModelInfo& info, GraphWriter* graph)
      : net_(net), info_(info), source_(NetAccess::GraphOf(net)), graph_(*graph) {}

  void Write() {
    ClaimNames();
    WriteInputs();
    if (!std::ranges::all_of(source_.nodes(),
                             [](const auto& node) { return CanWrite(*node.layer); }))
      samples_ = At("cannot run the net to trace it", [&] {
        return DrawSamples(net_, [&](const Tensors& x) { return Evaluate(x); });
      });
    Obstacles obstacles;
    std::set<size_t> read;
    for (const Graph::Node& node : source_.nodes()) {
      read.insert(node.inputs.begin(), node.inputs.end());
      try {
        WriteNode(node);
      } catch (const InputError& error) {
        obstacles.Add(node.place, error.what());
      }
    }
    obstacles.Refuse(kExportAction);
    const auto add_output = [&](const std::string& name, size_t value) {
      graph_.AddOutput(name, source_.values()[value].shape, source_.values()[value].type);
    };
    add_output(InTargetUnits(names_[source_.output()]), source_.output());
    // A layer that nothing reads is a further head, which a runtime would drop if it were no
    // output.
    for (const Graph::Node& node : source_.nodes()) {
      const auto is_read = [&](size_t value) { return read.contains(value); };
      if (&node != &source_.nodes().back() && std::ranges::none_of(node.outputs, is_read))
        add_output(names_[node.outputs[0]], node.outputs[0]);
    }
  }

 private:
  template <class T>
  static std::vector<T> Pick(const std::vector<T>& all, const std::vector<size_t>& places) {
    std::vector<T> picked(places.size());
    std::ranges::transform(places, picked.begin(), [&](size_t place) { return all[place]; });
    return picked;
  }

  /// The values that layers without a writer read and give. The others are left empty.
  Tensors Evaluate(Tensors values) const {
    values.resize(source_.values().size());
    Tensors kept(values.size());
    for (const Graph::Node& node : source_.nodes()) {
      const Tensors y =
          At(node.place, [&] { return node.layer->Forward(kEval, Pick(values, node.inputs)); });
      for (size_t k = 0; k < node.outputs.size(); ++k) values[node.outputs[k]] = y.at(k);
      if (CanWrite(*node.layer)) continue;
      for (const size_t value : EndsOf(node)) kept[value] = values[value];
    }
    return kept;
  }

  static std::vector<size_t> EndsOf(const Graph::Node& node) {
    std::vector<size_t> ends = node.inputs;
    ends.insert(ends.end(), node.outputs.begin(), node.outputs.end());
    return ends;
  }

  void WriteNode(const Graph::Node& node) {
    Layer& layer = *node.layer;
    const NameList inputs = Pick(names_, node.inputs);
    const NameList outputs = Pick(names_, node.outputs);
    if (CanWrite(layer))
      return WriteLayer(
          {layer, node.conf, source_.nodes()[node.owner].conf.name(), inputs, outputs}, &graph_);
    FunctionToWrite function = {
        [&](const Tensors& x) { return layer.Forward(kEval, x); }, {}, samples_, inputs, outputs};
    for (const NetParam& param : Pick(net_.params(), node.params))
      function.params.emplace_back(param.name, param.info.OnDisk(param.value));
    for (auto* samples : {&function.samples.to_trace, &function.samples.to_check}) {
      for (Tensors& sample : *samples) sample = Pick(sample, EndsOf(node));
    }
    WriteTraced(function, &graph_);
  }

  /// First those with a meaning, then the user's, so that the steps between get what is left.
  void ClaimNames() {
    for (const char* name : {kMeanNode, kStdNode, kTargetStdNode, kTargetMeanNode})
      graph_.Claim(name);
    for (const Graph::Value& value : source_.values()) names_.push_back(graph_.Claim(value.name));
  }

  void WriteInputs() {
    const bool several = source_.input_count() > 1;
    size_t column = 0;  // Several inputs are normalised as the parts of one row.
    for (size_t i = 0; i < source_.input_count(); ++i) {
      const Shape& sample = source_.values()[i].shape;
      std::string& x = names_[i];
      const std::string suffix = "/" + x;
      graph_.AddInput(x, sample, source_.values()[i].type);
      const auto apply = [&](const char* op, const char* node, const auto& all) {
        if (all.empty()) return;
        Shape shape(sample.size(), 1);
        shape[ChannelAxis(sample)] = all.size();
        const bool own_part = several && all.size() > 1;
        if (own_part) shape = sample;
        const double* first = all.data() + (own_part ? column : 0);
        x = Apply(op, x, Tensor::From(shape, std::vector(first, first + Product(shape))),
                  several ? graph_.Claim(fmt::format("{}{}", node, suffix)) : node);
      };
      apply("Sub", kMeanNode, info_.preprocessing().mean());
      apply("Div", kStdNode, info_.preprocessing().std());
      column += Product(WithVarying(sample, 1));
    }
  }

  std::string InTargetUnits(const std::string& y) {
    if (!ScalesTargets(info_)) return y;
    const auto scalar = [](double value) { return Tensor::From(Shape{}, std::vector{value}); };
    return Apply("Add", Apply("Mul", y, scalar(info_.target_std()), kTargetStdNode),
                 scalar(info_.target_mean()), kTargetMeanNode);
  }

  std::string Apply(const char* op, const std::string& x, const Tensor& values,
                    const std::string& node) {
    return graph_.Node(op, {x, graph_.Constant(node + ".values", values)}, {node}).output();
  }

  const Net& net_;
  const ModelInfo& info_;
  const Graph& source_;
  GraphWriter& graph_;
  NameList names_;  // In the file, for each of the net's values.
  Samples samples_;
};

/// A net without layers whose inputs are these, on the module's device and in its type.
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

void WriteModule(Layer& module, const Net& shell, GraphWriter* graph) {
  FunctionToWrite function = {
      [&](const Tensors& x) { return module.Call(kEval, x); }, {}, {}, {}, {}};
  function.samples = DrawSamples(shell, [&](Tensors x) {
    std::ranges::copy(function.run(x), std::back_inserter(x));
    return x;
  });
  for (size_t i = 0; const Tensor& value : module.param_values()) {
    const ParamInfo info = module.param_info(i++);
    function.params.emplace_back(info.role, info.OnDisk(value));
  }
  for (const Graph::Value& input : NetAccess::GraphOf(shell).values())
    graph->AddInput(function.inputs.emplace_back(graph->Claim(input.name)), input.shape,
                    input.type);
  const size_t outputs = function.samples.to_trace[0].size() - function.inputs.size();
  Require(outputs > 0, "it gives no output");
  for (size_t k = 0; k < outputs; ++k)
    function.outputs.push_back(
        graph->Claim(outputs == 1 ? "output" : fmt::format("output{}", k + 1)));
  WriteTraced(function, graph);
  for (size_t k = 0; k < outputs; ++k) AddModuleOutput(function, k, graph);
}

void WriteModelMetadata(const Net& net, const ModelInfo& info, ModelProto* model) {
  const auto add = [&](const char* key, const std::string& value) {
    StringStringEntryProto& entry = *model->add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  };
  const auto add_text = [&](const char* key, const google::protobuf::Message& message) {
    const std::string text = ToProtoText(message);
    if (!text.empty()) add(key, text);
  };
  nlohmann::json names;
  for (const std::string& name : info.class_name()) names.push_back(TensorName(name));
  if (!names.empty()) add(kClassNamesKey, names.dump());
  add_text(kInfoKey, info);
  if (HasRecordableLoss(net)) {
    LossConf loss = net.loss()->conf();
    loss.set_type(std::string(loss.type()));  // Stated even if it is the default.
    add_text(kLossKey, loss);
  }
}

void RequireWrittenSize(uint64_t bytes) {
  if (bytes <= kMaxProtoBytes) return;
  Obstacles obstacles;
  obstacles.Add("the file",
                fmt::format("it would take at least {} bytes, but ONNX's limit is {}; use the "
                            "model file, which has no limit",
                            bytes, kMaxProtoBytes));
  obstacles.Refuse(kExportAction);
}

ModelProto NewModel(int64_t opset) {
  ModelProto model;
  model.set_ir_version(std::max<int64_t>(
      8, opset <= 22 ? (opset - 1) / 2 : opset - 12));  // The one that came with that opset.
  model.set_producer_name("singa-like");
  model.set_producer_version(SINGA_VERSION);
  model.add_opset_import()->set_version(opset);
  model.mutable_graph()->set_name("net");
  return model;
}

void SaveModel(const ModelProto& model, GraphWriter* graph, const std::string& path) {
  RequireWrittenSize(graph->ValueBytes());  // Before they are copied.
  graph->Finish();
  RequireWrittenSize(model.ByteSizeLong());
  WriteFile(path, model.SerializeAsString());
  if (!graph->rounded_layers().empty()) {
    Warn(
        fmt::format("{} has steps of \"{}\" rounded from float64 to float32, since ONNX Runtime "
                    "has no float64 for them",
                    path, fmt::join(graph->rounded_layers(), "\", \"")));
  }
}

/// An imported graph that is all that the model does keeps its inputs, its outputs and its opset.
bool IsOnlyImported(const Net& net, const ModelInfo& info) {
  return net.layers().size() == 1 && ImportedOpset(*net.layers()[0]) &&
         !Normalizes(info.preprocessing()) && !ScalesTargets(info);
}

int64_t OpsetFor(const Net& net) {
  std::set<int64_t> opsets;
  for (const auto& layer : net.layers()) {
    const std::optional<int64_t> own = ImportedOpset(*layer);
    if (!own) continue;
    if (net.layers().size() == 1) return *own;
    opsets.insert(std::max(*own, kWrittenOpset));
    Require(*own >= kOldestLikeWritten && opsets.size() == 1,
            "cannot {}: layer \"{}\" is a graph of opset {}, which does not go with the other "
            "layers; import a file of opset {}",
            kExportAction, layer->name(), *own, kWrittenOpset);
  }
  return opsets.empty() ? kWrittenOpset : *opsets.begin();
}

bool HasLargeOffset(const ModelInfo& info) {
  const Preprocessing& given = info.preprocessing();
  const auto at = [](const auto& values, int i, double otherwise) {
    return values.empty() ? otherwise : values[i % values.size()];
  };
  for (int i = 0; i < std::max(given.mean_size(), given.std_size()); ++i) {
    if (OffsetEatsDigits(at(given.mean(), i, 0), at(given.std(), i, 1))) return true;
  }
  return OffsetEatsDigits(info.target_mean(), info.target_std());
}

/// Says where the graph takes or gives something else than the model does.
void WarnOfExport(const ModelInfo& info, DataType type, const NameList& narrowing,
                  const std::string& path) {
  if (!narrowing.empty()) {
    Warn(
        fmt::format("{} is rounded from float64 to float32, since ONNX Runtime has no float64 for "
                    "layer \"{}\"{}",
                    path, narrowing[0],
                    narrowing.size() > 1 ? fmt::format(" and {} more", narrowing.size() - 1) : ""));
  }
  if (type == kFloat32 && HasLargeOffset(info)) {
    Warn(fmt::format(
        "{} takes and gives float32, which loses digits where a mean is over 1000 deviations from "
        "0, as one of this model's is; centre that column, or train in float64",
        path));
  }
  if (info.has_table()) {
    Warn(fmt::format(
        "{} takes a table's rows as numbers, with one for each category and none missing; its "
        "metadata \"{}\" lists the columns",
        path, kInfoKey));
  }
}

}  // namespace
}  // namespace onnx

void WriteOnnx(const Net& net, const ModelInfo& info, const std::string& path) {
  const NoGrad untracked;
  onnx::NameList narrowing;
  for (const auto& layer : net.layers()) {
    if (net.data_type() == kFloat64 && onnx::CanWrite(*layer) && !onnx::RunsInDouble(*layer))
      narrowing.push_back(layer->name());
  }
  const DataType type = narrowing.empty() ? net.data_type() : kFloat32;
  uint64_t bytes = 0;
  for (const NetParam& param : net.params()) bytes += param.value.Size() * SizeOf(type);
  onnx::RequireWrittenSize(bytes);  // Before the net is run.

  const int64_t opset = onnx::OpsetFor(net);
  onnx::ModelProto model = onnx::NewModel(opset);
  onnx::GraphWriter graph(model.mutable_graph(), type, opset, !narrowing.empty());
  if (onnx::IsOnlyImported(net, info)) {
    At(fmt::format("cannot {}", onnx::kExportAction),
       [&] { onnx::WriteImportedAlone(*net.layers()[0], &graph); });
  } else {
    onnx::NetWriter(net, info, &graph).Write();
  }
  onnx::WriteModelMetadata(net, info, &model);
  onnx::SaveModel(model, &graph, path);
  onnx::WarnOfExport(info, type, narrowing, path);
}

void ExportModule(Layer& module, const std::vector<InputConf>& inputs, const std::string& path) {
  const NoGrad untracked;
  Require(LayerAccess::IsSetUp(module),
          "the module has no parameters yet; call it once, or its Setup");
  onnx::ModelProto model = onnx::NewModel(onnx::kWrittenOpset);
  const Net shell = onnx::NetWithInputs(module, inputs);
  onnx::GraphWriter graph(model.mutable_graph(), shell.data_type(), onnx::kWrittenOpset);
  At("cannot write the module as ONNX", [&] { onnx::WriteModule(module, shell, &graph); });
  onnx::SaveModel(model, &graph, path);
}

void ExportModule(Layer& module, const std::vector<Tensor>& examples, const std::string& path) {
  std::vector<InputConf> inputs;
  for (const Tensor& x : examples) {
    Require(x.nDim() > 1, "an example is a batch [N, ...] with two axes or more, got {}",
            x.shape());
    InputConf& input = inputs.emplace_back();
    if (examples.size() > 1) input.set_name(fmt::format("input{}", inputs.size()));
    input.mutable_shape()->Assign(x.shape().begin() + 1, x.shape().end());
    if (!IsFloating(x.data_type())) input.set_type(Name(x.data_type()));
  }
  ExportModule(module, inputs, path);
}

}  // namespace singa
