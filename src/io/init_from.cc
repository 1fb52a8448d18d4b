// Starting a net from the tensors of any safetensors file.
#include "io/init_from.h"

#include "io/inputs.h"
#include "io/model_layout.h"
#include "io/snapshot_file.h"
#include "singa-like/core/log.h"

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

/// The names of a file's tensors that show how its dense weights are laid out, or empty.
struct LayoutSigns {
  std::string outputs_first;  ///< As files hold them.
  std::string inputs_first;   ///< As layers keep them.
};

/// A weight that is not square shows its layout beside its bias, or else beside the net's weight.
LayoutSigns FindLayoutSigns(const Safetensors& file, const Net& net) {
  constexpr std::string_view kWeight = "weight";
  std::map<std::string, NetParam> params;
  for (const NetParam& param : net.params()) params.emplace(TensorName(param.name), param);
  LayoutSigns signs;
  for (const auto& [name, entry] : file.entries()) {
    if (name.ends_with(".num_batches_tracked")) signs.outputs_first = name;  // Only PyTorch has it.
    const Shape& shape = entry.shape;
    if (!name.ends_with(kWeight) || shape.size() != 2 || shape[0] == shape[1]) continue;
    const auto param = params.find(name);
    if (param != params.end() && !param->second.info.transposed) continue;
    const auto bias = file.entries().find(name.substr(0, name.size() - kWeight.size()) + "bias");
    size_t outputs = 0;
    if (bias != file.entries().end()) {
      outputs = Product(bias->second.shape);
    } else if (param != params.end()) {
      const Shape& own = param->second.value.shape();
      if (shape == own || shape == Shape{own[1], own[0]}) outputs = own[1];
    }
    if (outputs == shape[0]) signs.outputs_first = name;
    if (outputs == shape[1]) signs.inputs_first = name;
  }
  return signs;
}

/// Refuses a file of parameters as layers keep them, whose square dense weights would be loaded
/// transposed, and its convolutions' weights in the wrong order. Returns whether the file shows
/// that it is not one.
bool CheckLayout(const Safetensors& file, const Net& net) {
  const LayoutSigns signs = FindLayoutSigns(file, net);
  if (!signs.outputs_first.empty()) return true;
  if (!signs.inputs_first.empty()) {
    Reject(
        "\"{}\" is {}, which is [inputs, outputs], but a dense weight must be given as [outputs, "
        "inputs]. In Python, take the tensors from state_dict(), not from params(); transpose "
        "another program's dense weights",
        signs.inputs_first, ToString(file.entries().at(signs.inputs_first).shape));
  }
  return MetadataOrEmpty(file, "format") == "pt";
}

/// For a file whose layout nothing shows.
void WarnOfLayout(const NamedTensors& params, const NamedTensors& values) {
  NamedTensors doubtful;
  for (const auto& [name, value] : values) {
    if (!params.at(name).is_contiguous()) doubtful[name] = value;
  }
  if (doubtful.empty()) return;
  Warn(
      fmt::format("nothing in the file shows the layout of {}, so PyTorch's is assumed. That is "
                  "right for a file saved from state_dict(), and wrong for one saved from "
                  "params(); save it with the metadata {{\"format\": \"pt\"}} to confirm it",
                  SomeNames(doubtful)));
}

/// Those of the file's tensors that fit `params`. The others are added to the report.
NamedTensors ReadMatching(const Safetensors& file, const NamedTensors& params, bool ours,
                          InitReport& report) {
  NamedTensors values;
  std::string misfit;
  for (const auto& [name, entry] : file.entries()) {
    const auto param = params.find(name);
    Require(param == params.end() || param->second.data_type() != kInt8,
            "the net is quantised; load the weights into the float net, and quantise that");
    // Such a weight's values mean nothing without its scale.
    Require(param == params.end() || !name.ends_with("weight") ||
                !file.entries().contains(name + "_scale") || params.contains(name + "_scale"),
            "its weights are quantised, as \"{}_scale\" shows; start from the float model", name);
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
  return values;
}

InitReport CopyMatching(const Safetensors& file, bool strict, const Net& net) {
  InitReport report;
  const bool ours = VerifyModel(file);
  if (ours) report.info = FromMetadata<ModelInfo>(file, "info");
  const bool known_layout = ours || CheckLayout(file, net);

  // All is read and checked before anything is changed.
  NamedTensors params = TensorsOnDisk(net, false);
  const NamedTensors values = ReadMatching(file, params, ours, report);
  for (const NetParam& param : net.params()) {
    const bool found = values.contains(TensorName(param.name));
    (found ? report.loaded : report.unchanged).push_back(param.name);
  }
  constexpr const char* kRemedy = "to load only what fits, turn strict off";
  if (strict && !report.skipped.empty()) {
    const auto& [name, reason] = report.skipped.front();
    Reject("cannot load \"{}\": {}; {}", name, reason, kRemedy);
  }
  if (strict && !report.unchanged.empty()) {
    Reject("there is no tensor for \"{}\"; {}", report.unchanged.front(), kRemedy);
  }
  if (!known_layout) WarnOfLayout(params, values);

  for (const auto& [name, value] : values) params[name].CopyData(value);
  return report;
}

}  // namespace

void RequireNoSnapshot(const std::string& path) {
  Require(
      path.ends_with(".safetensors") || !LooksLikeSnapshot(path),
      "{0} is one of SINGA's snapshots; make a model of it with `singa-like import JOB --weights "
      "{0} --out model.safetensors`, and start from that",
      path);
}

InitReport InitFrom(const std::string& path, Net* net) {
  Require(net != nullptr, "InitFrom needs a net, but got null");
  RequireNoSnapshot(path);
  return At(path, [&] { return CopyMatching(Safetensors(ByteSource::Open(path)), false, *net); });
}

InitReport InitFromTensors(const NamedTensors& tensors, bool strict, Net* net) {
  std::string bytes;
  WriteSafetensors(tensors, {{"format", "pt"}}, [&](std::string_view part) { bytes += part; });
  return CopyMatching(Safetensors(ByteSource::Of(bytes)), strict, *net);
}

}  // namespace singa
