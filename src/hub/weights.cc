#include "hub/weights.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "io/text.h"
#include "model/net/footprint.h"
#include "singa-like/core/tensor_math.h"

namespace singa::hub {
namespace {

std::set<std::string> FilesOfWeights(const Folder& folder) {
  constexpr const char* kIndex = "model.safetensors.index.json";
  if (folder.Find("model.safetensors")) return {"model.safetensors"};
  Require(folder.Find(kIndex).has_value(),
          "it has no model.safetensors{}. A pickle, such as pytorch_model.bin, is never read, "
          "because loading one "
          "can run any code; save the model again with save_pretrained",
          folder.MayLack("model.safetensors") ? " in the cache" : "");
  return folder.WithJson(kIndex, [](const JsonValue& index) {
    std::set<std::string> shards;
    const JsonValue places = index["weight_map"];
    for (const std::string& tensor : places.Keys()) shards.insert(places[tensor].As<std::string>());
    return shards;
  });
}

}  // namespace

Weights::Weights(const Folder& folder, const Family& family, const Blueprint& plan) {
  std::set<std::string> names = FilesOfWeights(folder);
  for (const TensorRule& rule : plan.tensors) {  // A module has a folder of its own.
    if (const size_t slash = rule.theirs.rfind('/'); slash != std::string::npos)
      names.insert(rule.theirs.substr(0, slash) + "/model.safetensors");
  }
  for (const std::string& name : names)
    Open(folder, name, family.name == "timm" ? "timm_model." : family.tensor_prefix);

  std::set<std::string> used;
  const Net sketch = At("config.json", [&] { return Sketch(plan.net, {}).value(); });
  for (const NetParam& param : sketch.params()) {
    const TensorRule rule = plan.RuleFor(param.name);
    Require(Find(rule, param.info.OnDisk(param.value).shape()) != nullptr,
            "its weights lack the tensor {}", InQuotes(rule.theirs));
    used.insert(rule.theirs);
  }
  if (tensors_.contains(plan.tied_copy)) {
    const Shape shape = sketch.params().front().value.shape();
    const Tensor differs =
        Read({"", plan.tied_copy}, shape) != Read(plan.RuleFor("tokens.weight"), shape);
    Require(
        Sum(differs) == 0,
        "config.json ties the output to the embedding, but the tensor {} differs from that; set "
        "tie_word_embeddings to false",
        InQuotes(plan.tied_copy));
  }
  for (const auto& tensor : tensors_) {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), tensor.first.c_str(), 0) == 0;
    };
    Require(used.contains(tensor.first) || std::ranges::any_of(plan.unused, matches),
            "its weights have the tensor {}, for which the {}{} of config.json has no place",
            InQuotes(tensor.second.name), family.class_prefix, plan.head);
  }
}

void Weights::Open(const Folder& folder, const std::string& name, std::string_view prefix) {
  const std::optional<std::string> path = folder.Find(name);
  if (!path) Reject("it lacks the file {}", name);
  const Safetensors& file =
      files_.emplace_back(At(name, [&] { return Safetensors(ByteSource::Open(*path)); }));
  for (const auto& [stored, entry] : file.entries()) {
    std::string plain = stored.substr(stored.starts_with(prefix) ? prefix.size() : 0);
    if (plain.ends_with("LayerNorm.gamma"))
      plain.replace(plain.rfind('.'), plain.size(), ".weight");
    if (plain.ends_with("LayerNorm.beta")) plain.replace(plain.rfind('.'), plain.size(), ".bias");
    Require(
        tensors_.emplace(name.substr(0, name.rfind('/') + 1) + plain, Stored{file, entry, stored})
            .second,
        "its weights have the tensor {} twice", InQuotes(plain));
  }
}

const Weights::Stored* Weights::Find(const TensorRule& rule, const Shape& shape) const {
  const auto found = tensors_.find(rule.theirs);
  if (found == tensors_.end()) return nullptr;
  const Stored& stored = found->second;
  const ElementFormat& format = stored.entry.format;
  Require(format.kind == ElementFormat::kFloat || format.kind == ElementFormat::kBrainFloat,
          "the tensor {} holds {}; quantised weights are not supported", InQuotes(stored.name),
          Name(format));
  Require(stored.entry.shape == rule.StoredShape(shape),
          "the tensor {} is {}, but config.json makes it {}", InQuotes(stored.name),
          stored.entry.shape, rule.StoredShape(shape));
  return &stored;
}

Tensor Weights::Read(const TensorRule& rule, const Shape& shape) const {
  const Stored* stored = Find(rule, shape);
  return stored != nullptr ? rule.PartOf(stored->file.Map(stored->entry), shape) : Tensor();
}

}  // namespace singa::hub
