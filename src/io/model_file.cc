#include "singa-like/io/model_file.h"

#include <utility>

#include "io/checksum.h"
#include "io/inputs.h"
#include "io/model_layout.h"
#include "io/proto_text.h"
#include "io/safetensors.h"
#include "model/built_in.h"
#include "model/layer/compact.h"
#include "model/layer/layer_types.h"
#include "model/loss/reading.h"
#include "model/net/access.h"
#include "model/net/footprint.h"

namespace singa {
namespace {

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

void WriteNet(const Net& net, const SaveOptions& options, const NamedTensors& average,
              const ByteSink& sink) {
  RequireSuits(options.info, net);
  RequireRecreatable(net);
  Metadata metadata = {{kVersionKey, IsQuantized(net.conf()) ? "2" : "1"},
                       {"data_type", Name(net.data_type())},
                       {"net", ToProtoText(net.conf())},
                       {"info", ToProtoText(options.info)}};
  At("the net", [&] { RequireTextWithinLimits(metadata["net"]); });
  if (HasRecordableLoss(net)) metadata["loss"] = ToProtoText(net.loss()->conf());
  if (options.training_state) metadata["training"] = ToProtoText(TrainingStateOf(net));
  if (!options.notes.empty()) {
    Notes notes;
    notes.mutable_note()->insert(options.notes.begin(), options.notes.end());
    metadata["notes"] = ToProtoText(notes);
  }
  NamedTensors tensors = TensorsOnDisk(net, options.training_state);
  tensors.insert(average.begin(), average.end());
  metadata[kChecksumKey] = Checksum(tensors, metadata);
  WriteSafetensors(tensors, metadata, sink);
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
    Require(tensor.data_type() != kInt8 || Name(entry->second.format) == Name(kInt8),
            "tensor \"{}\" is {}, but its layer needs int8", name, Name(entry->second.format));
  }
}

/// Fills the net's tensors, which must be exactly those of the file.
void ReadTensors(const Safetensors& file, const Net& net, bool with_state) {
  const NamedTensors tensors = TensorsOnDisk(net, with_state);
  ReadInto(file, tensors);
  for (const auto& [name, entry] : file.entries()) {
    Require(tensors.contains(name) || name.starts_with(with_state ? kAveragePrefix : kStatePrefix),
            "holds the tensor \"{}\", for which its net and optimizer have no place", name);
  }
}

LoadedNet ReadNet(const Safetensors& file, const LoadOptions& options) {
  Require(VerifyModel(file),
          "holds weights, but is not a singa-like model; name it as init_from in a job that "
          "describes its net");
  At("its net", [&] { RequireTextWithinLimits(MetadataOrEmpty(file, "net")); });
  const auto conf = FromMetadata<NetConf>(file, "net");
  if (!conf) Reject("its metadata lacks the net");
  TrainingState state;
  if (options.training_state) state = FromMetadata<TrainingState>(file, "training").value_or(state);
  // A small file must not have a large net allocated.
  if (const auto sketch = Sketch(*conf, {})) {
    RequireTensors(file, TensorsOnDisk(*sketch, false));
    // The device keeps this piece and cuts the weights from it, so they lie on huge pages.
    if (IsQuantized(*conf))
      Tensor::Uninitialized({sketch->device()->memory_use().in_use}, options.device, kUChar);
  }
  Net net = NetAccess::Blank(*conf, {.device = options.device,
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

}  // namespace

void ReadInto(const Safetensors& file, const NamedTensors& tensors) {
  RequireTensors(file, tensors);
  for (const auto& [name, tensor] : tensors) file.ReadInto(file.entries().at(name), tensor);
}

void SaveNetAndAverage(const Net& net, const std::string& path, const SaveOptions& options,
                       const NamedTensors& average) {
  AtomicWriter writer(path);
  WriteNet(net, options, average, [&](std::string_view bytes) { writer.Write(bytes); });
  writer.Commit();
}

void SaveNet(const Net& net, const std::string& path, const SaveOptions& options) {
  SaveNetAndAverage(net, path, options, {});
}

std::string SaveNetToBytes(const Net& net, const SaveOptions& options) {
  std::string file;
  WriteNet(net, options, {}, [&](std::string_view bytes) { file += bytes; });
  return file;
}

LoadedNet LoadNet(const std::string& path, const LoadOptions& options) {
  return At(path, [&] { return ReadNet(Safetensors(ByteSource::Open(path)), options); });
}

LoadedNet LoadNetFromBytes(std::string_view bytes, const LoadOptions& options) {
  return At("the model", [&] { return ReadNet(Safetensors(ByteSource::Of(bytes)), options); });
}

}  // namespace singa
