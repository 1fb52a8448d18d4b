// ViT, and timm's ResNets.
#include <array>
#include <map>

#include "hub/blueprint.h"
#include "hub/preprocessing.h"

namespace singa::hub {
namespace {

struct ResNetKind {
  std::array<size_t, 4> blocks;
  /// Of a bottleneck's 3×3 convolution in the first stage. 0 for the plain block of two.
  size_t width = 0;
  size_t groups = 1;
};

/// Those whose name ends in d have a stem of three convolutions, and pool before a shortcut.
const std::map<std::string, ResNetKind>& ResNetKinds() {
  static const std::map<std::string, ResNetKind> kinds = {
      {"resnet18", {{2, 2, 2, 2}}},
      {"resnet34", {{3, 4, 6, 3}}},
      {"resnet26", {{2, 2, 2, 2}, 64}},
      {"resnet50", {{3, 4, 6, 3}, 64}},
      {"resnet101", {{3, 4, 23, 3}, 64}},
      {"resnet152", {{3, 8, 36, 3}, 64}},
      {"resnet200", {{3, 24, 36, 3}, 64}},
      {"wide_resnet50_2", {{3, 4, 6, 3}, 128}},
      {"wide_resnet101_2", {{3, 4, 23, 3}, 128}},
      {"resnext50_32x4d", {{3, 4, 6, 3}, 128, 32}},
      {"resnext101_32x4d", {{3, 4, 23, 3}, 128, 32}},
      {"resnext101_32x8d", {{3, 4, 23, 3}, 256, 32}},
      {"resnext101_64x4d", {{3, 4, 23, 3}, 256, 64}}};
  return kinds;
}

/// Its layers have timm's names.
class ResNetBuilder {
 public:
  ResNetBuilder(const ResNetKind& kind, bool deep, Blueprint& plan)
      : kind_(kind), deep_(deep), plan_(plan) {}

  void Build() {
    if (deep_) {
      Rectified("conv1.0", "conv1.1", {32, 3, 2});
      Rectified("conv1.3", "conv1.4", {32, 3});
      Rectified("conv1.6", "bn1", {64, 3});
    } else {
      Rectified("conv1", "bn1", {64, 7, 2});
    }
    plan_.AddParsed("maxpool", "pooling", "pooling_conf { kernel_size: 3 stride: 2 pad: 1 }");
    for (size_t stage = 0; stage < kind_.blocks.size(); ++stage) {
      for (size_t i = 0; i < kind_.blocks[stage]; ++i) Block(stage, i);
    }
    plan_.AddParsed("global_pool", "pooling", "pooling_conf { pool: AVE global_pooling: true }");
    plan_.AddParsed("pooled", "flatten");
  }

 private:
  struct Filters {
    size_t count, side, stride = 1, groups = 1;
  };

  std::string last() const {
    return plan_.net.layer().empty() ? "data" : plan_.net.layer().rbegin()->name();
  }

  void Normalized(const std::string& input, const std::string& conv, const std::string& norm,
                  const Filters& f) {
    plan_.Add(conv, "convolution",
              "input: '{}' convolution_conf {{ num_output: {} kernel_size: {} pad: {} stride: {} "
              "group: {} bias_term: false }}",
              input, f.count, f.side, f.side / 2, f.stride, f.groups);
    plan_.AddParsed(norm, "batchnorm");
    plan_.tensors.insert(plan_.tensors.end(), {{conv, conv}, {norm, norm}});
  }

  void Rectified(const std::string& conv, const std::string& norm, const Filters& filters) {
    Normalized(last(), conv, norm, filters);
    plan_.AddParsed(norm + ".relu", "relu");
  }

  void Block(size_t stage, size_t index) {
    const std::string name = fmt::format("layer{}.{}.", stage + 1, index);
    const std::string input = last();
    const bool bottleneck = kind_.width > 0;
    const size_t outputs = size_t{bottleneck ? 256U : 64U} << stage;
    const size_t stride = stage > 0 && index == 0 ? 2 : 1;
    std::string shortcut = input;
    if (index == 0 && (stage > 0 || bottleneck)) {
      const auto part = [&](int i) { return fmt::format("{}downsample.{}", name, i); };
      if (deep_ && stride > 1)
        plan_.AddParsed(part(0), "pooling",
                        "pooling_conf { pool: AVE kernel_size: 2 stride: 2 ceil: true }");
      Normalized(last(), part(deep_ ? 1 : 0), part(deep_ ? 2 : 1),
                 {outputs, 1, deep_ ? 1 : stride});
      shortcut = last();
    }
    const size_t width = kind_.width << stage;
    Normalized(input, name + "conv1", name + "bn1",
               bottleneck ? Filters{width, 1} : Filters{outputs, 3, stride});
    plan_.AddParsed(name + "bn1.relu", "relu");
    if (bottleneck) Rectified(name + "conv2", name + "bn2", {width, 3, stride, kind_.groups});
    Normalized(last(), name + (bottleneck ? "conv3" : "conv2"), name + (bottleneck ? "bn3" : "bn2"),
               {outputs, bottleneck ? 1U : 3U});
    plan_.Add(name + "add", "add", "input: ['{}', '{}']", last(), shortcut);
    plan_.AddParsed(name + "relu", "relu");
  }

  const ResNetKind& kind_;
  bool deep_;
  Blueprint& plan_;
};

}  // namespace

void BuildResNet(const JsonValue& config, Blueprint& plan) {
  for (const std::string& key :
       config.Has("model_args") ? config["model_args"].Keys() : std::vector<std::string>()) {
    // The weights' shapes bear these two out.
    if (key != "num_classes" && key != "in_chans")
      config["model_args"].Expect(key, key == "global_pool" ? R"("avg")" : "null");
  }
  config.Expect("global_pool", R"("avg")");
  auto name = config["architecture"].As<std::string>();
  const bool deep = name.starts_with("resnet") && name.ends_with('d');
  if (deep) name.pop_back();
  if (!ResNetKinds().contains(name)) config["architecture"].Refuse();
  ReadTimmPreprocessing(config["pretrained_cfg"], plan);
  ResNetBuilder(ResNetKinds().at(name), deep, plan).Build();
  plan.info.set_embedding_layer("pooled");
  plan.unused = {"*.num_batches_tracked"};
  if (plan.head == "Model" || config.Get("num_classes", 1U) == 0) return;
  plan.AddClassifier(config, "fc");
  if (!config.Has("label_names") || config.Has("id2label")) return;
  for (const JsonValue& label : config["label_names"].Items())
    plan.info.add_class_name(label.As<std::string>());
}

void BuildVit(const JsonValue& config, Blueprint& plan) {
  config.Expect("qkv_bias", "true");
  const auto side = config.Get("image_size", 224U);
  InputConf& input = *plan.net.add_input();
  for (const uint32_t size : {config.Get("num_channels", 3U), side, side}) input.add_shape(size);
  const double dropout = config.Get("hidden_dropout_prob", 0.0);
  plan.Add("patches", "convolution",
           "convolution_conf {{ num_output: {0} kernel_size: {1} stride: {1} }}",
           config.Get("hidden_size", 768U), config.Get("patch_size", 16U));
  plan.AddParsed("tokens", "patch_tokens");
  plan.AddDropout("tokens_dropout", dropout);
  plan.Add("blocks", "transformer",
           "transformer_conf {{ num_layers: {} num_heads: {} hidden: {} activation: '{}' epsilon: "
           "{} dropout: {} attention_dropout: {} }}",
           config.Get("num_hidden_layers", 12U), config.Get("num_attention_heads", 12U),
           config.Get("intermediate_size", 3072U), ActivationOf(config, "hidden_act", "gelu"),
           config.Get("layer_norm_eps", 1e-12), dropout,
           config.Get("attention_probs_dropout_prob", 0.0));
  plan.AddParsed("pooled", "token_pooling", "token_pooling_conf { pool: 'first' }");
  plan.info.set_embedding_layer("pooled");
  plan.tensors = {
      {"patches", "embeddings.patch_embeddings.projection"},
      {.ours = "tokens.class_token", .theirs = "embeddings.cls_token", .spare_axes = 2},
      {.ours = "tokens.positions", .theirs = "embeddings.position_embeddings", .spare_axes = 1},
      {"blocks.#.attention_norm", "encoder.layer.#.layernorm_before"},
      {"blocks.#.attention.query", "encoder.layer.#.attention.attention.query"},
      {"blocks.#.attention.key", "encoder.layer.#.attention.attention.key"},
      {"blocks.#.attention.value", "encoder.layer.#.attention.attention.value"},
      {"blocks.#.attention.output", "encoder.layer.#.attention.output.dense"},
      {"blocks.#.feed_forward_norm", "encoder.layer.#.layernorm_after"},
      {"blocks.#.up", "encoder.layer.#.intermediate.dense"},
      {"blocks.#.down", "encoder.layer.#.output.dense"},
      {"blocks.norm", "layernorm"}};
  plan.unused = {"pooler.dense.*", "embeddings.mask_token"};
  if (plan.head != "Model") plan.AddClassifier(config, "classifier");
}

}  // namespace singa::hub
