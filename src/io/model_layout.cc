#include "io/model_layout.h"

#include <charconv>

#include "io/checksum.h"

namespace singa {
namespace {

void AddNamed(const std::string& name, const Tensor& tensor, NamedTensors* tensors) {
  Require(tensors->emplace(TensorName(name), tensor).second,
          "two tensors are both named \"{}\"; rename a layer", TensorName(name));
}

}  // namespace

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

std::string MetadataOrEmpty(const Safetensors& file, const std::string& key) {
  return file.metadata().contains(key) ? file.metadata().at(key) : "";
}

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

std::optional<ModelInfo> ReadModelInfo(const std::string& path) {
  return At(path, [&] {
    const Safetensors file(ByteSource::Open(path));
    return VerifyModel(file) ? FromMetadata<ModelInfo>(file, "info") : std::nullopt;
  });
}

}  // namespace singa
