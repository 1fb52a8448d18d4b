// A net or a module as an ONNX file: its opset, its metadata, its size and the warnings.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "convert/foreign_net.h"
#include "convert/onnx/export_model.h"
#include "convert/onnx/metadata.h"
#include "io/file.h"
#include "io/inputs.h"
#include "io/proto_binary.h"
#include "io/proto_text.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/loss/reading.h"
#include "singa-like/core/autograd.h"
#include "singa-like/core/log.h"
#include "singa-like/train/interchange.h"

namespace singa {
namespace onnx {
namespace {

constexpr int64_t kWrittenOpset = 17;
// From this one on, the ops that we can import mean what they do in that.
constexpr int64_t kOldestLikeWritten = 13;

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
  return TargetScaling::Of(info).EatsDigits();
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
    Warn(
        fmt::format("{} takes a table's rows as numbers, which Python's Model.encode gives; its "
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
    onnx::WriteNet(net, info, &graph);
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
