// Starting a net from the tensors of any safetensors file.
#include "io/inputs.h"
#include "io/model_layout.h"
#include "singa-like/io/model_file.h"

namespace singa {
namespace {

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

InitReport InitFrom(const std::string& path, Net* net) {
  Require(net != nullptr, "InitFrom needs a net, but got null");
  return At(path, [&] { return ReadMatching(Safetensors(ByteSource::Open(path)), *net); });
}

}  // namespace singa
