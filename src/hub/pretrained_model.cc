#include "hub/pretrained_model.h"

#include <algorithm>
#include <map>
#include <memory>

#include "data/text/tokenizer.h"
#include "hub/preprocessing.h"
#include "hub/sentence_modules.h"
#include "hub/weights.h"
#include "io/inputs.h"
#include "io/model_layout.h"
#include "io/text_layout.h"
#include "model/layer/compact.h"
#include "model/layer/layer_types.h"
#include "model/net/access.h"
#include "model/net/merging.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

using hub::Blueprint;

/// A checkpoint's settings, and its weights from their first use on.
class Checkpoint {
 public:
  explicit Checkpoint(const std::string& source)
      : source_(source),
        folder_(source),
        config_(folder_.WithJson("config.json", [](const JsonValue& all) { return all; })),
        family_(*At("config.json", [&] { return &hub::FamilyOf(config_); })) {
    const std::string head = At("config.json", [&] { return hub::HeadOf(family_, config_); });
    own_ = PlanFor(head);
    const bool bare = own_.info.has_text() && (head == "Model" || head == "ForMaskedLM");
    has_modules_ = bare && folder_.Find("modules.json");
    if (has_modules_) {
      own_ = PlanFor("Model");
      hub::ReadSentenceModules(folder_, config_, own_);
    } else if (bare && head == "Model" && folder_.MayLack("modules.json")) {
      Warn(source +
           ": the cache has no modules.json, so any pooling that the model's makers chose is "
           "unknown");
    }
    ReadInputSettings();
  }

  const Blueprint& own() const { return own_; }
  /// The net whose last layer a job replaces. With the family's usual head it can be exported as
  /// such.
  Blueprint ForFeatures() const {
    if (has_modules_) return own_;
    Blueprint plan = PlanFor(family_.classifier);
    plan.info = own_.info;
    if (plan.info.has_text()) plan.info.mutable_text()->set_whole_texts(true);
    return plan;
  }

  Tensor Read(const Blueprint& plan, const NetParam& param) {
    return At(source_, [&] {
      if (!weights_) weights_.emplace(folder_, family_, own_);
      return weights_->Read(plan.RuleFor(param.name), param.info.OnDisk(param.value).shape());
    });
  }

 private:
  Blueprint PlanFor(const std::string& head) const {
    Blueprint plan = {head};
    At("config.json", [&] { family_.build(config_, plan); });
    return plan;
  }

  void Keep(const char* name) {
    if (!folder_.Find(name)) return;
    CheckpointFile& file = *own_.info.add_checkpoint_file();
    file.set_name(name);
    file.set_text(folder_.Read(name));
  }

  void ReadInputSettings() {
    Keep("config.json");
    if (own_.info.has_text()) {
      hub::ReadTextSettings(folder_, config_, own_);
      // Without a tokenizer it still takes ids.
      if (!own_.info.text().has_vocabulary()) own_.info.clear_text();
      Keep("tokenizer_config.json");
      if (ContinuesText(own_.info)) Keep("generation_config.json");
    } else if (const char* name = "preprocessor_config.json";
               family_.name == "vit" && folder_.Find(name)) {
      folder_.WithJson(name, [&](const JsonValue& conf) { hub::ReadVitPreprocessing(conf, own_); });
      Keep(name);
    } else if (family_.name == "vit") {
      Warn(fmt::format("{} has no {}, so its images are not normalised", source_, name));
    }
  }

  std::string source_;
  hub::Folder folder_;
  JsonValue config_;
  const hub::Family& family_;
  Blueprint own_;
  bool has_modules_ = false;
  std::optional<hub::Weights> weights_;
};

PretrainedModel OpenCheckpoint(const std::string& source, PretrainedModel::Part part) {
  const auto checkpoint = std::make_shared<Checkpoint>(source);
  const Blueprint plan =
      part == PretrainedModel::kWhole ? checkpoint->own() : checkpoint->ForFeatures();
  return {plan.net, plan.info, plan.loss,
          [=](const NetParam& param) { return checkpoint->Read(plan, param); }};
}

/// LoadNet, with a hint for what looks like a model's name on the hub.
LoadedNet LoadModelFile(const std::string& path, const LoadOptions& options) {
  std::error_code left_to_the_reader;
  const bool like_name = std::ranges::count(path, '/') == 1 && !path.starts_with('/') &&
                         !path.starts_with('.') && !path.ends_with(".safetensors");
  Require(!like_name || std::filesystem::exists(path, left_to_the_reader),
          "{0}: no such file; to download a model, write hf:{0}", path);
  return LoadNet(path, options);
}

PretrainedModel OpenModelFile(const std::string& path) {
  LoadedNet loaded = LoadModelFile(path, {.training_state = false});
  At(path, [&] { RequireNotQuantized(loaded.net.conf(), "fine-tuned"); });
  if (HasLora(loaded.net)) loaded.net = MergeLora(loaded.net);
  NetConf conf = loaded.net.conf();
  conf.clear_freeze();
  for (LayerConf& layer : *conf.mutable_layer()) layer.clear_optimizer();
  return {conf, loaded.info, "",
          [tensors = TensorsOnDisk(loaded.net, false)](const NetParam& param) {
            const auto found = tensors.find(TensorName(param.name));
            return found != tensors.end() ? found->second : Tensor();
          }};
}

void DropHead(PretrainedModel& model) {
  auto& layers = *model.net.mutable_layer();
  layers.erase(layers.begin() + FeatureLayerCount(model.net), layers.end());
  ModelInfo& info = model.info;
  info.clear_class_name();
  info.clear_multi_label();
  if (std::ranges::count(layers, info.embedding_layer(), &LayerConf::name) == 0)
    info.clear_embedding_layer();
  const std::optional<Net> sketch = Sketch(model.net, {});
  if (!info.has_text() || !sketch || sketch->output_shape().size() != 2) return;

  // One of our own, with a vector for each token.
  Require(layers[0].has_embedding_conf() && Varies(sketch->input_shape()),
          "it does not take texts of any length, so it cannot be given a new head");
  layers[0].mutable_embedding_conf()->set_padding(true);
  Blueprint pooling;
  pooling.Add("pooled", "token_pooling", "token_pooling_conf {{ pool: '{}' }}",
              ContinuesText(info) ? "last" : "mean");
  for (const std::string& input : {layers.rbegin()->name(), layers[0].name() + ":1"})
    pooling.net.mutable_layer(0)->add_input(input);
  *layers.Add() = pooling.net.layer(0);
  info.mutable_text()->set_whole_texts(true);
}

}  // namespace

bool IsCheckpoint(const std::string& source) {
  std::error_code left_to_the_reader;
  return source.starts_with(hub::kHubPrefix) ||
         (!source.empty() && std::filesystem::exists(std::filesystem::path(source) / "config.json",
                                                     left_to_the_reader));
}

int FeatureLayerCount(const NetConf& conf) {
  int count = conf.layer_size();
  const auto ends_in = [&](const char* type) {
    return count > 1 && PlainLayerType(conf.layer(count - 1).type()) == type;
  };
  if (ends_in("softmax")) --count;
  if (ends_in("dense")) --count;
  while (ends_in("dropout")) --count;
  return count;
}

PretrainedModel PretrainedModel::Open(const std::string& source, Part part) {
  PretrainedModel model = IsCheckpoint(source)
                              ? At(source, [&] { return OpenCheckpoint(source, part); })
                              : OpenModelFile(source);
  if (part == kFeatures) At(source, [&] { DropHead(model); });
  return model;
}

LoadedNet LoadFileOrCheckpoint(const std::string& source, const LoadOptions& options) {
  if (!IsCheckpoint(source)) return LoadModelFile(source, options);
  const PretrainedModel model = PretrainedModel::Open(source, PretrainedModel::kWhole);
  LossConf loss;
  loss.set_type(model.loss);
  At(source, [&] {
    Net sketch = At("config.json", [&] { return Sketch(model.net, {}).value(); });
    sketch.Compile(nullptr, CreateLoss(loss));
    RequireSuits(model.info, sketch);
  });
  Net net =
      NetAccess::Around(model.net, {.device = options.device}, model.values, options.keep_16_bit);
  net.Compile(options.optimizer, options.loss ? options.loss : CreateLoss(loss));
  return {std::move(net), model.info, {}};
}

TextLayout LoadTokenizer(const std::string& source) {
  std::optional<TextLayout> layout;
  if (IsCheckpoint(source)) {
    layout = At(source, [&] { return hub::ReadTokenizer(hub::Folder(source)); });
  } else if (source.ends_with(".json")) {
    const std::string text = ReadFile(source);
    layout = At(source, [&] { return SubwordLayout(text); });
  } else if (const auto info = ReadModelInfo(source); info && info->has_text()) {
    layout = info->text();
  }
  if (!layout) Reject("{} has no tokenizer", source);
  return *layout;
}

}  // namespace singa
