#include "hub/blueprint.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "io/proto_text.h"
#include "io/text.h"
#include "model/settings.h"

namespace singa::hub {

Shape TensorRule::StoredShape(Shape shape) const {
  shape.at(0) *= parts;
  if (transposed) std::ranges::reverse(shape);
  shape.insert(shape.begin(), spare_axes, 1);
  return shape;
}

Tensor TensorRule::PartOf(const Tensor& stored, const Shape& shape) const {
  if (spare_axes > 0) return Reshape(stored, shape);
  return SliceRows(transposed ? Transpose(stored) : stored, part * shape[0], (part + 1) * shape[0]);
}

void Blueprint::AddParsed(const std::string& name, const std::string& type,
                          const std::string& settings) {
  LayerConf& layer = *net.add_layer();
  ParseProtoText(settings, &layer);
  layer.set_name(name);
  layer.set_type(type);
}

void Blueprint::AddDropout(const std::string& name, double ratio) {
  if (ratio != 0) Add(name, "dropout", "dropout_conf {{ dropout_ratio: {} }}", ratio);
}

void Blueprint::AddHead(const std::string& name, const std::string& stored, size_t outputs,
                        const std::string& more) {
  Add(name, "dense", "dense_conf {{ num_output: {} {} }}", outputs, more);
  tensors.push_back({.ours = name, .theirs = stored, .of_head = true});
}

void Blueprint::AddClassifier(const JsonValue& config, const std::string& stored,
                              const std::string& more) {
  const bool named = config.Has("id2label");
  const size_t count = named ? config["id2label"].Keys().size()
                             : config.Get("num_classes", config.Get("num_labels", 2U));
  AddHead("head", stored, count, more);
  const auto problem = config.Get<std::string>("problem_type", "");
  const bool several = problem == "multi_label_classification";
  if (problem == "regression" || (count == 1 && !several)) return;
  loss = several ? "sigmoid_cross_entropy" : "softmax_cross_entropy";
  if (count == 1) return;
  if (several) info.set_multi_label(true);
  for (size_t i = 0; named && i < count; ++i)
    info.add_class_name(config["id2label"][std::to_string(i)].As<std::string>());
}

TensorRule Blueprint::RuleFor(const std::string& param) const {
  std::string general = param;
  std::string block;
  if (constexpr std::string_view kBlocks = "blocks."; param.starts_with(kBlocks)) {
    block = param.substr(kBlocks.size(),
                         param.find_first_not_of("0123456789", kBlocks.size()) - kBlocks.size());
    if (!block.empty()) general.replace(kBlocks.size(), block.size(), "#");
  }
  const size_t dot = general.rfind('.');
  const auto whole = std::ranges::find(tensors, general, &TensorRule::ours);
  const auto found = whole != tensors.end()
                         ? whole
                         : std::ranges::find(tensors, general.substr(0, dot), &TensorRule::ours);
  Require(found != tensors.end(), "such a checkpoint has no place for {}", InQuotes(param));
  TensorRule rule = *found;
  if (found != whole) rule.theirs += general.substr(dot);
  if (!block.empty()) rule.theirs.replace(rule.theirs.find('#'), 1, block);
  return rule;
}

const Family& FamilyOf(const JsonValue& config) {
  const std::string text = "ForSequenceClassification";
  const std::string images = "ForImageClassification";
  static const std::vector<std::string> of_encoders = {
      "Model",         text, "ForTokenClassification", "ForQuestionAnswering", "ForMaskedLM",
      "ForPreTraining"};
  static const std::vector<Family> families = {
      {"bert", "Bert", "bert.", of_encoders, text, BuildBert},
      {"distilbert", "DistilBert", "distilbert.", of_encoders, text, BuildDistilBert},
      {"gpt2", "GPT2", "transformer.", {"Model", text, "LMHeadModel"}, text, BuildGpt2},
      {"llama", "Llama", "model.", {"Model", text, "ForCausalLM"}, text, BuildLlama},
      {"vit", "ViT", "vit.", {"Model", images}, images, BuildVit},
      {"timm", "TimmWrapper", "", {images, "Model"}, images, BuildResNet}};
  for (const char* key : {"quantization_config", "auto_map"}) config.Expect(key);
  config.Expect("pruned_heads", "{}");
  const std::string type =
      config.Has("architecture") ? "timm" : config["model_type"].As<std::string>();
  const auto found = std::ranges::find(families, type, &Family::name);
  Require(found != families.end(),
          "the model_type {} is not supported; the families are bert, distilbert, gpt2, llama, vit "
          "and timm's ResNets",
          InQuotes(type));
  return *found;
}

std::string HeadOf(const Family& family, const JsonValue& config) {
  const std::vector<JsonValue> classes =
      config.Has("architectures") ? config["architectures"].Items() : std::vector<JsonValue>();
  if (classes.empty()) return family.heads.front();
  const auto name = classes[0].As<std::string>();
  for (const std::string& head : family.heads) {
    if (ToLower(name) == ToLower(std::string(family.class_prefix) + head)) return head;
  }
  Reject("the architecture {} is not supported; {} may be followed by {}", InQuotes(name),
         family.class_prefix, fmt::format("{}", fmt::join(family.heads, ", ")));
}

std::string ActivationOf(const JsonValue& config, const std::string& key, const char* otherwise) {
  static const std::map<std::string, std::string> ours = {
      {"gelu", "gelu"},           {"gelu_new", "gelu_tanh"},
      {"gelu_fast", "gelu_tanh"}, {"gelu_pytorch_tanh", "gelu_tanh"},
      {"relu", "relu"},           {"silu", "swish"},
      {"swish", "swish"}};
  const auto found = ours.find(config.Get<std::string>(key, otherwise));
  if (found == ours.end()) config[key].Refuse();
  return found->second;
}

}  // namespace singa::hub
