// A net, with what is done before and after it, as an ONNX file.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "convert/foreign_net.h"
#include "convert/onnx/export_graph.h"
#include "convert/onnx/metadata.h"
#include "io/file.h"
#include "io/inputs.h"
#include "io/proto_binary.h"
#include "io/proto_text.h"
#include "model/built_in.h"
#include "model/loss/reading.h"
#include "singa-like/core/log.h"

namespace singa {
namespace onnx {
namespace {

constexpr int64_t kWrittenOpset = 17;
constexpr int64_t kWrittenIrVersion = 8;  // The one that came with that opset.
constexpr const char* kExportAction = "write the net as ONNX";

/// Writes a net's graph. Values keep their names where they can.
class NetWriter {
 public:
  NetWriter(const Net& net, const ModelInfo& info, DataType type, GraphProto* graph)
      : net_(net), info_(info), conf_(net.conf()), graph_(graph, type) {}

  void Write() {
    ClaimNames();
    WriteInputs();
    const std::vector<std::shared_ptr<Layer>> layers = net_.layers();
    std::map<std::string, std::string> owners;
    std::set<std::string> read;
    std::string previous = conf_.input(0).name();
    for (size_t i = 0; const LayerConf& conf : conf_.layer()) {
      owners[conf.name()] = conf.has_share() ? owners.at(conf.share()) : conf.name();
      NameList inputs(conf.input().begin(), conf.input().end());
      if (inputs.empty()) inputs = {previous};
      read.insert(inputs.begin(), inputs.end());
      Layer& layer = *layers[i++];
      WriteLayer({layer, conf, owners[conf.name()], InFile(inputs), InFile(OutputsOf(layer))},
                 &graph_);
      previous = conf.name();
    }
    graph_.AddOutput(InTargetUnits(names_.at(previous)), net_.output_shape());
    // A layer that nothing reads is a further head, which a runtime would drop if it were no
    // output.
    for (const auto& layer : layers) {
      const auto is_read = [&](const std::string& value) { return read.contains(value); };
      if (layer != layers.back() && std::ranges::none_of(OutputsOf(*layer), is_read))
        graph_.AddOutput(names_.at(layer->name()), layer->GetOutputSampleShape());
    }
  }

 private:
  static NameList OutputsOf(const Layer& layer) {
    NameList names(layer.output_count(), layer.name());
    for (size_t k = 1; k < names.size(); ++k) names[k] += fmt::format(":{}", k);
    return names;
  }

  NameList InFile(NameList names) const {
    for (std::string& name : names) name = names_.at(name);
    return names;
  }

  /// First those with a meaning, then the user's, so that the steps between get what is left.
  void ClaimNames() {
    for (const char* name : {kMeanNode, kStdNode, kTargetStdNode, kTargetMeanNode})
      graph_.Claim(name);
    for (const InputConf& input : conf_.input()) names_[input.name()] = graph_.Claim(input.name());
    for (const auto& layer : net_.layers()) {
      for (const std::string& name : OutputsOf(*layer)) names_[name] = graph_.Claim(name);
    }
  }

  void WriteInputs() {
    const std::vector<Shape> shapes = net_.input_shapes();
    const bool several = shapes.size() > 1;
    size_t column = 0;  // Several inputs are normalised as the parts of one row.
    for (size_t i = 0; const InputConf& input : conf_.input()) {
      const Shape& sample = shapes[i++];
      std::string& x = names_.at(input.name());
      const std::string suffix = "/" + x;
      graph_.AddInput(x, sample);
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
      column += Product(sample);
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
  NetConf conf_;
  GraphWriter graph_;
  std::map<std::string, std::string> names_;  // In the file, by those in the net.
};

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

void CheckWrittenSize(uint64_t bytes, Obstacles* obstacles) {
  if (bytes <= kMaxProtoBytes) return;
  obstacles->Add("the file",
                 fmt::format("it would take at least {} bytes, but ONNX's limit is {}; use the "
                             "model file, which has no limit",
                             bytes, kMaxProtoBytes));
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
  Obstacles obstacles;
  onnx::NameList narrowing;
  for (const auto& layer : net.layers()) {
    if (!onnx::CanWrite(*layer)) {
      obstacles.Add(fmt::format("layer \"{}\" ({})", layer->name(), layer->layer_type()),
                    layer->layer_type() == "onnx" ? "an imported graph cannot be exported again"
                    : IsBuiltIn(*layer)
                        ? "layers for tokens cannot be exported yet"
                        : "ONNX has no op for a layer of your own; build it of the built-in ones");
    } else if (net.data_type() == kFloat64 && !onnx::RunsInDouble(*layer)) {
      narrowing.push_back(layer->name());
    }
  }
  const DataType type = narrowing.empty() ? net.data_type() : kFloat32;
  uint64_t bytes = 0;
  for (const NetParam& param : net.params()) bytes += param.value.Size() * SizeOf(type);
  onnx::CheckWrittenSize(bytes, &obstacles);  // Before they are copied.
  obstacles.Refuse(onnx::kExportAction);

  onnx::ModelProto model;
  model.set_ir_version(onnx::kWrittenIrVersion);
  model.set_producer_name("singa-like");
  model.set_producer_version(SINGA_VERSION);
  model.add_opset_import()->set_version(onnx::kWrittenOpset);
  model.mutable_graph()->set_name("net");
  onnx::NetWriter(net, info, type, model.mutable_graph()).Write();
  onnx::WriteModelMetadata(net, info, &model);
  onnx::CheckWrittenSize(model.ByteSizeLong(), &obstacles);
  obstacles.Refuse(onnx::kExportAction);

  WriteFile(path, model.SerializeAsString());
  onnx::WarnOfExport(info, type, narrowing, path);
}

}  // namespace singa
