// A net as a checkpoint. It is written with that head of its family whose layers it has.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "hub/preprocessing.h"
#include "hub/sentence_modules.h"
#include "io/safetensors.h"
#include "io/target_scaling.h"
#include "io/text.h"
#include "model/layer/compact.h"
#include "model/loss/reading.h"
#include "model/net/footprint.h"
#include "model/net/merging.h"
#include "model/settings.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/io/pretrained.h"

namespace singa {
namespace {

using TextFiles = std::map<std::string, std::string>;

/// What a net computes, whatever its layers are called: each layer with those that it reads.
std::vector<std::string> StructureOf(const Net& net) {
  const NetConf conf = net.conf();
  std::vector<std::string> parts;
  std::map<std::string, size_t> places;  // Dropout stands for what it reads.
  size_t last = 0;
  for (const LayerConf& own : conf.layer()) {
    Layer& layer = net.layer(own.name());
    const size_t input = own.input().empty() ? last : places[own.input(0)];
    if (layer.layer_type() != "dropout") {
      std::string& part = parts.emplace_back(fmt::format("{} {} {} {}", layer.layer_type(), input,
                                                         ToLower(own.token_pooling_conf().pool()),
                                                         own.relu_conf().negative_slope()));
      for (const Tensor& value : layer.param_values()) part += ToString(value.shape());
    }
    last = places[own.name()] = layer.layer_type() != "dropout" ? parts.size() : input;
  }
  parts.push_back(std::to_string(net.params().size()));  // Which shows a tie.
  return parts;
}

/// Sets the classes that the net's last layer has.
void StateLabels(const Net& net, const ModelInfo& info, nlohmann::json& config) {
  const size_t count = net.output_shape().back();
  const LossType& reading = ReadingOf(net, Classes::kUnknown);
  const int first = count == 1 ? 1 : 0;  // A single output is the score of the second class.
  const bool named = std::cmp_equal(info.class_name_size(), first + count);
  config.erase("model_args");
  for (const char* key :
       {"id2label", "label2id", "label_names", "label_descriptions", "_num_labels", "num_labels"})
    config.erase(key);
  for (size_t i = 0; i < count; ++i) {
    const std::string name =
        named ? info.class_name(first + static_cast<int>(i)) : fmt::format("LABEL_{}", i);
    if (config.contains("architecture")) {  // timm's.
      config["label_names"].push_back(name);
      config["num_classes"] = config["pretrained_cfg"]["num_classes"] = count;
    } else {
      config["id2label"][std::to_string(i)] = name;
      config["label2id"][name] = i;
    }
  }
  config["problem_type"] = reading.reads == LossType::kValues ? "regression"
                           : reading.is_binary()              ? "multi_label_classification"
                                                              : "single_label_classification";
}

/// The plan that has the net's layers. It writes its settings to `files`.
hub::Blueprint MatchingPlan(const hub::Family& family, const Net& net, const ModelInfo& info,
                            TextFiles& files) {
  const JsonValue original = JsonValue::Parse(files["config.json"]);
  const std::vector<std::string> structure = StructureOf(net);
  // Two heads may have the same layers, so the model's own comes first.
  std::vector<std::string> heads = {hub::HeadOf(family, original)};
  heads.insert(heads.end(), family.heads.begin(), family.heads.end());
  heads.emplace_back();  // The bare model, with modules after it.
  for (const std::string& head : heads) {
    hub::Blueprint plan = {head.empty() ? "Model" : head};
    nlohmann::json config = original.json();
    config.erase(hub::kLabelsOfModules);
    if (head.ends_with("Classification")) StateLabels(net, info, config);
    if (head.empty() && FinalLayerType(net) == "dense")
      StateLabels(net, info, config[hub::kLabelsOfModules] = nlohmann::json::object());
    if (family.name != "timm")
      config["architectures"] = {std::string(family.class_prefix) + plan.head};
    for (const char* key : {"torch_dtype", "dtype"}) {
      if (config.contains(key)) config[key] = "float32";
    }
    files["config.json"] = config.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
    family.build(JsonValue::Parse(files["config.json"]), plan);
    TextFiles modules = head.empty() ? hub::WriteSentenceModules(net, info, plan) : TextFiles();
    if (StructureOf(Sketch(plan.net, {}).value()) != structure) continue;
    if (config.contains(hub::kLabelsOfModules)) {
      Warn(
          fmt::format("no class of transformers has this head, so it is written as modules of "
                      "sentence-transformers; load "
                      "the folder with SentenceTransformer, since pipeline and {}{} would start a "
                      "new, random head",
                      family.class_prefix, family.classifier));
    }
    files.merge(modules);
    return plan;
  }
  Reject("a checkpoint of {} has no place for the net's last layers; end it in one dense layer",
         family.name);
}

/// The parameters as our files hold them. A regression's last layer gives the target's units.
std::vector<Tensor> ValuesInUnits(const Net& net, const ModelInfo& info) {
  const std::vector<NetParam> params = net.params();
  std::vector<Tensor> values;
  values.reserve(params.size());
  for (const NetParam& param : params) values.push_back(param.info.OnDisk(param.value));
  if (!ScalesTargets(info)) return values;
  Require(FinalLayerType(net) == "dense" && params.back().info.role == "bias",
          "a regression can be exported only if it ends in a dense layer with a bias");
  Tensor& bias = values.back();
  Tensor& weight = values[values.size() - 2];
  const auto each = [&](const std::vector<double>& numbers) {
    return Tensor::From({numbers.size()}, numbers, bias.device()).AsType(bias.data_type());
  };
  const auto [means, stds] = TargetScaling::Of(info);
  bias = bias * each(stds) + each(means);
  weight = weight * Reshape(each(stds), {stds.size(), 1});
  return values;
}

/// By the name of their file.
std::map<std::string, NamedTensors> StoredTensors(const hub::Family& family,
                                                  const hub::Blueprint& plan,
                                                  const std::vector<Tensor>& values) {
  std::map<std::string, NamedTensors> files;
  const Net sketch = Sketch(plan.net, {}).value();
  for (size_t i = 0; const NetParam& param : sketch.params()) {
    const Tensor value = values.at(i++).ToHost().AsType(kFloat32);
    const hub::TensorRule rule = plan.RuleFor(param.name);
    const size_t name = rule.theirs.rfind('/') + 1;
    const std::string prefix(rule.of_head || plan.head == "Model" ? "" : family.tensor_prefix);
    Tensor& stored =
        files[rule.theirs.substr(0, name) + "model.safetensors"][prefix + rule.theirs.substr(name)];
    const Shape shape = rule.StoredShape(value.shape());
    if (rule.parts == 1) {
      stored = rule.transposed ? Transpose(value) : Reshape(value, shape);
    } else {
      if (stored.empty()) stored = Tensor(shape);
      rule.PartOf(stored, value.shape()).CopyData(value);
    }
  }
  return files;
}

/// The folder appears whole, or not at all.
void WriteFolder(std::filesystem::path folder, const TextFiles& texts,
                 const std::map<std::string, NamedTensors>& tensors) {
  namespace fs = std::filesystem;
  if (!folder.has_filename()) folder = folder.parent_path();
  std::error_code error;
  Require(!exists(folder, error) || (is_directory(folder, error) && fs::is_empty(folder, error)),
          "{} exists; name a new folder, or remove that one", folder.string());
  const fs::path draft = fmt::format("{}.{}.tmp", folder.string(), getpid());
  const auto placed = [&](const std::string& name) {
    create_directories((draft / name).parent_path(), error);
    Require(!error, "{} cannot be created: {}", folder.string(), error.message());
    return draft / name;
  };
  try {
    for (const auto& [name, text] : texts) WriteFile(placed(name), text);
    for (const auto& [name, named] : tensors) {
      AtomicWriter writer(placed(name));
      WriteSafetensors(named, {{"format", "pt"}},
                       [&](std::string_view bytes) { writer.Write(bytes); });
      writer.Commit();
    }
    fs::rename(draft, folder, error);
    Require(!error, "{} cannot be created: {}", folder.string(), error.message());
  } catch (...) {
    remove_all(draft, error);
    throw;
  }
}

/// Its preprocessing is written as the checkpoint had it.
void WarnOfOtherImages(const Net& net, const ModelInfo& info, const hub::Blueprint& plan,
                       TextFiles& files) {
  hub::Blueprint stated = plan;
  if (const char* name = "preprocessor_config.json"; files.contains(name))
    hub::ReadVitPreprocessing(JsonValue::Parse(files[name]), stated);
  const auto way = [](const NetConf& conf, const ModelInfo& of) {
    return ToString({conf.input(0).shape().begin(), conf.input(0).shape().end()}) + of.resize() +
           of.preprocessing().SerializeAsString() + of.image().filter() + of.image().channels();
  };
  if (way(net.conf(), info) == way(stated.net, stated.info)) return;
  Warn(
      "the job changed the images' size or preprocessing, but the folder states those of the "
      "original checkpoint; correct them there");
}

}  // namespace

void ExportCheckpoint(const Net& net, const ModelInfo& info, const std::string& folder) {
  RequireNotQuantized(net.conf(), "exported");
  if (HasLora(net)) return ExportCheckpoint(MergeLora(net), info, folder);
  TextFiles files;
  for (const CheckpointFile& file : info.checkpoint_file()) {
    const std::string& name = file.name();
    Require(name.ends_with("config.json") && name.find('/') == std::string::npos,
            "{} is not one of a checkpoint's files of settings", InQuotes(name));
    files[name] = file.text();
  }
  Require(files.contains("config.json"),
          "only a model that began as a published checkpoint can be exported as one");
  if (info.text().has_tokenizer_json()) files["tokenizer.json"] = info.text().tokenizer_json();
  if (info.text().chat_template().starts_with('{'))
    files["chat_template.jinja"] = info.text().chat_template();
  const JsonValue config = JsonValue::Parse(files["config.json"]);
  const hub::Family& family = hub::FamilyOf(config);
  const hub::Blueprint plan = MatchingPlan(family, net, info, files);
  if (net.input_shape().size() == 3) WarnOfOtherImages(net, info, plan, files);
  WriteFolder(folder, files, StoredTensors(family, plan, ValuesInUnits(net, info)));
}

}  // namespace singa
