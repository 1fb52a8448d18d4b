#include "singa-like/io/model_file.h"

#include <google/protobuf/text_format.h>

#include <charconv>
#include <utility>

#include "io/checksum.h"
#include "io/first_error.h"
#include "io/inputs.h"
#include "io/model_info.h"
#include "io/safetensors.h"
#include "model/built_in.h"
#include "model/layer/layer_types.h"
#include "model/net/footprint.h"

namespace singa {
namespace {

constexpr uint64_t kFormatVersion = 1;
constexpr const char* kVersionKey = "singa_like_format";
constexpr std::string_view kStatePrefix = "optimizer/";

void AddNamed(const std::string& name, const Tensor& tensor, NamedTensors* tensors) {
  Require(tensors->emplace(TensorName(name), tensor).second,
          "two tensors are both named \"{}\"; rename a layer", TensorName(name));
}

/// Live views of a net's tensors as files hold them: the one mapping for saving and loading.
NamedTensors TensorsOnDisk(const Net& net, bool with_state) {
  NamedTensors tensors;
  for (const NetParam& param : net.params()) {
    AddNamed(param.name, param.info.OnDisk(param.value), &tensors);
  }
  if (!with_state || !net.optimizer()) return tensors;
  for (const auto& [name, state] : net.TrainingState()) {
    AddNamed(fmt::format("{}{}", kStatePrefix, name), state, &tensors);
  }
  return tensors;
}

// Protobuf's text escapes every byte outside ASCII, so any name survives in it.
std::string ToMetadata(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(message, &text);
  return text;
}

/// Nothing where the file lacks `key`.
template <class Message>
std::optional<Message> FromMetadata(const Safetensors& file, const std::string& key) {
  const auto found = file.metadata().find(key);
  if (found == file.metadata().end()) return std::nullopt;
  Message message;
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  const bool parsed = parser.ParseFromString(found->second, &message);
  Require(parsed, "line {} of its \"{}\" cannot be read, and may need a newer singa-like: {}",
          error.line + 1, key, error.message);
  return message;
}

TrainingState TrainingStateOf(const Net& net) {
  TrainingState state;
  state.set_steps(net.steps());
  state.set_seed(net.options().seed);
  state.set_fuse(net.options().fuse);
  if (const Optimizer* optimizer = net.optimizer().get()) {
    *state.mutable_optimizer() = optimizer->conf();
    state.set_optimizer_steps(optimizer->steps());
    if (!IsBuiltIn(*optimizer)) state.set_custom_optimizer(true);
  }
  return state;
}

void WriteNet(const Net& net, const SaveOptions& options, const ByteSink& sink) {
  RequireSuits(options.info, net);
  RequireRecreatable(net);
  Metadata metadata = {{kVersionKey, std::to_string(kFormatVersion)},
                       {"data_type", Name(net.data_type())},
                       {"net", ToMetadata(net.conf())},
                       {"info", ToMetadata(options.info)}};
  if (net.loss() && IsBuiltIn(*net.loss())) metadata["loss"] = ToMetadata(net.loss()->conf());
  if (options.training_state) metadata["training"] = ToMetadata(TrainingStateOf(net));
  if (!options.notes.empty()) {
    Notes notes;
    notes.mutable_note()->insert(options.notes.begin(), options.notes.end());
    metadata["notes"] = ToMetadata(notes);
  }
  const NamedTensors tensors = TensorsOnDisk(net, options.training_state);
  metadata[kChecksumKey] = Checksum(tensors, metadata);
  WriteSafetensors(tensors, metadata, sink);
}

std::string MetadataOrEmpty(const Safetensors& file, const std::string& key) {
  return file.metadata().contains(key) ? file.metadata().at(key) : "";
}

/// Whether the file is one of ours. If so, its version is known and it is undamaged.
bool VerifyModel(const Safetensors& file) {
  if (!file.metadata().contains(kVersionKey)) return false;
  const std::string& text = file.metadata().at(kVersionKey);
  uint64_t version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  Require(version >= 1 && text == std::to_string(version),
          "is damaged: its format version is \"{}\"", text);
  Require(version <= kFormatVersion,
          "has format version {}, but singa-like {} reads up to version {}; use a newer singa-like",
          version, SINGA_VERSION, kFormatVersion);
  const std::string stated = MetadataOrEmpty(file, kChecksumKey);
  const std::string actual = Checksum(file);
  Require(stated == actual,
          "is damaged: its checksum is \"{}\", but its contents give {}; restore it from a copy",
          stated, actual);
  return true;
}

DataType DataTypeOf(const Safetensors& file) {
  const std::string name = MetadataOrEmpty(file, "data_type");
  Require(name == Name(kFloat32) || name == Name(kFloat64),
          "its data_type must be float32 or float64, but is \"{}\"", name);
  return name == Name(kFloat64) ? kFloat64 : kFloat32;
}

void RequireTensors(const Safetensors& file, const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    const auto entry = file.entries().find(name);
    Require(entry != file.entries().end(), "lacks the tensor \"{}\"", name);
    Require(entry->second.shape == tensor.shape(), "tensor \"{}\" is {}, but its layer needs {}",
            name, entry->second.shape, tensor.shape());
  }
}

/// Fills the net's tensors, which must be exactly those of the file.
void ReadTensors(const Safetensors& file, const Net& net, bool with_state) {
  NamedTensors tensors = TensorsOnDisk(net, with_state);
  RequireTensors(file, tensors);
  for (auto& [name, tensor] : tensors) tensor.CopyData(file.Read(file.entries().at(name)));
  for (const auto& [name, entry] : file.entries()) {
    Require(tensors.contains(name) || (!with_state && name.starts_with(kStatePrefix)),
            "holds the tensor \"{}\", for which its net and optimizer have no place", name);
  }
}

LoadedNet ReadNet(const Safetensors& file, const LoadOptions& options) {
  Require(VerifyModel(file),
          "holds weights, but is not a singa-like model; name it as init_from in a job that "
          "describes its net");
  const auto conf = FromMetadata<NetConf>(file, "net");
  if (!conf) Reject("its metadata lacks the net");
  TrainingState state;
  if (options.training_state) state = FromMetadata<TrainingState>(file, "training").value_or(state);
  // A small file must not have a large net allocated.
  if (const auto sketch = Sketch(*conf, {})) RequireTensors(file, TensorsOnDisk(*sketch, false));
  Net net(*conf, {.device = options.device,
                  .data_type = DataTypeOf(file),
                  .seed = state.seed(),
                  .fuse = state.fuse()});

  std::shared_ptr<Loss> loss = options.loss;
  const auto loss_conf = FromMetadata<LossConf>(file, "loss");
  if (!loss && loss_conf) loss = CreateLoss(*loss_conf);
  std::shared_ptr<Optimizer> optimizer = options.optimizer;
  if (!optimizer && state.has_optimizer()) {
    Require(!state.custom_optimizer(),
            "was saved with an optimizer that is not built in; give one of that class in "
            "LoadOptions, or turn training_state off");
    optimizer = CreateOptimizer(state.optimizer());
  }
  if (optimizer || loss) net.Compile(optimizer, loss);

  ReadTensors(file, net, state.has_optimizer());
  net.set_steps(state.steps());
  if (state.has_optimizer()) optimizer->set_steps(state.optimizer_steps());

  ModelInfo info = FromMetadata<ModelInfo>(file, "info").value_or(ModelInfo());
  RequireSuits(info, net);
  const Notes notes = FromMetadata<Notes>(file, "notes").value_or(Notes());
  return {std::move(net), std::move(info), {notes.note().begin(), notes.note().end()}};
}

/// The first few names, for a message.
template <class Map>
std::string SomeNames(const Map& named) {
  constexpr size_t kShown = 3;
  std::string text;
  size_t count = 0;
  for (const auto& [name, value] : named) {
    if (count++ == kShown) return fmt::format("{} and {} more", text, named.size() - kShown);
    text += fmt::format("{}\"{}\"", text.empty() ? "" : ", ", name);
  }
  return text.empty() ? "none" : text;
}

Tensor ReadFinite(const Safetensors& file, const std::string& name, DataType type) {
  return At(fmt::format("tensor \"{}\"", name), [&] {
    Tensor value = file.Read(file.entries().at(name)).AsType(type);
    RequireFiniteValues(value);
    return value;
  });
}

InitReport ReadMatching(const Safetensors& file, const Net& net) {
  InitReport report;
  const bool ours = VerifyModel(file);
  if (ours) report.info = FromMetadata<ModelInfo>(file, "info");

  NamedTensors params = TensorsOnDisk(net, false);
  NamedTensors values;  // All is read before anything is changed.
  std::string misfit;
  for (const auto& [name, entry] : file.entries()) {
    const auto param = params.find(name);
    if (param == params.end()) {
      if (name.ends_with(".num_batches_tracked") || (ours && name.starts_with(kStatePrefix))) {
        continue;
      }
      report.skipped.push_back({name, "the net has no such parameter"});
    } else if (entry.shape != param->second.shape()) {
      report.skipped.push_back(
          {name, fmt::format("it is {}, but the net's is {}", ToString(entry.shape),
                             ToString(param->second.shape()))});
      misfit = fmt::format("; for \"{}\", {}", name, report.skipped.back().reason);
    } else {
      values[name] = ReadFinite(file, name, param->second.data_type());
    }
  }
  Require(!values.empty(),
          "no tensor has the name and shape of one of the net's parameters: the file has {}, and "
          "the net has {}{}. Name the layers as the file does",
          SomeNames(file.entries()), SomeNames(params), misfit);

  for (const NetParam& param : net.params()) {
    const auto value = values.find(TensorName(param.name));
    if (value != values.end()) params[value->first].CopyData(value->second);
    (value != values.end() ? report.loaded : report.unchanged).push_back(param.name);
  }
  return report;
}

}  // namespace

void SaveNet(const Net& net, const std::string& path, const SaveOptions& options) {
  AtomicWriter writer(path);
  WriteNet(net, options, [&](std::string_view bytes) { writer.Write(bytes); });
  writer.Commit();
}

std::string SaveNetToBytes(const Net& net, const SaveOptions& options) {
  std::string file;
  WriteNet(net, options, [&](std::string_view bytes) { file += bytes; });
  return file;
}

LoadedNet LoadNet(const std::string& path, const LoadOptions& options) {
  return At(path, [&] { return ReadNet(Safetensors(ByteSource::Open(path)), options); });
}

LoadedNet LoadNetFromBytes(std::string_view bytes, const LoadOptions& options) {
  return At("the model", [&] { return ReadNet(Safetensors(ByteSource::Of(bytes)), options); });
}

std::optional<ModelInfo> ReadModelInfo(const std::string& path) {
  return At(path, [&] {
    const Safetensors file(ByteSource::Open(path));
    return VerifyModel(file) ? FromMetadata<ModelInfo>(file, "info") : std::nullopt;
  });
}

InitReport InitFrom(const std::string& path, Net* net) {
  Require(net != nullptr, "InitFrom needs a net, but got null");
  return At(path, [&] { return ReadMatching(Safetensors(ByteSource::Open(path)), *net); });
}

}  // namespace singa
