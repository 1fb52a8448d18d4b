#include "hub/sentence_modules.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "io/text.h"
#include "model/settings.h"

namespace singa::hub {
namespace {

struct PoolingName {
  const char *ours, *theirs, *flag;
};
constexpr auto kPoolingNames =
    std::to_array<PoolingName>({{"mean", "mean", "pooling_mode_mean_tokens"},
                                {"max", "max", "pooling_mode_max_tokens"},
                                {"first", "cls", "pooling_mode_cls_token"},
                                {"last", "lasttoken", "pooling_mode_lasttoken"}});

/// Ours, and PyTorch's class.
const std::map<std::string, std::string>& DenseActivations() {
  static const std::map<std::string, std::string> names = {
      {"identity", "torch.nn.modules.linear.Identity"},
      {"tanh", "torch.nn.modules.activation.Tanh"},
      {"relu", "torch.nn.modules.activation.ReLU"}};
  return names;
}

void AddPooling(const char* pool, Blueprint& plan) {
  plan.Add("pooled", "token_pooling",
           "input: ['blocks', 'tokens:1'] token_pooling_conf {{ pool: '{}' }}", pool);
}

void ReadPooling(const JsonValue& conf, Blueprint& plan) {
  conf.Expect("pooling_mode_mean_sqrt_len_tokens", "false");
  conf.Expect("pooling_mode_weightedmean_tokens", "false");
  const auto chosen = [&](const PoolingName& name) {
    return conf.Has("pooling_mode") ? conf["pooling_mode"].json() == name.theirs
                                    : conf.Get(name.flag, false);
  };
  Require(std::ranges::count_if(kPoolingNames, chosen) == 1,
          "only one pooling mode is supported: mean, max, cls or lasttoken");
  AddPooling(std::ranges::find_if(kPoolingNames, chosen)->ours, plan);
}

void AddDense(const std::string& path, size_t outputs, bool bias, const std::string& activation,
              Blueprint& plan) {
  const std::string name = fmt::format("projection{}", plan.net.layer_size());
  plan.AddHead(name, path + "/linear", outputs, fmt::format("bias_term: {}", bias));
  if (activation != "identity") plan.AddParsed(name + "_activation", activation);
}

void ReadDense(const JsonValue& conf, const std::string& path, Blueprint& plan) {
  const auto given = conf.Get("activation_function", DenseActivations().at("tanh"));
  const auto found = std::ranges::find_if(DenseActivations(),
                                          [&](const auto& row) { return row.second == given; });
  if (found == DenseActivations().end()) conf["activation_function"].Refuse();
  AddDense(path, conf["out_features"].As<uint32_t>(), conf.Get("bias", true), found->first, plan);
}

}  // namespace

void ReadSentenceModules(const Folder& folder, const JsonValue& config, Blueprint& plan) {
  std::vector<std::pair<std::string, std::string>> modules;
  folder.WithJson("modules.json", [&](const JsonValue& list) {
    for (const JsonValue& module : list.Items()) {
      const auto type = module["type"].As<std::string>();
      modules.emplace_back(type.substr(type.rfind('.') + 1), module["path"].As<std::string>());
    }
  });
  for (size_t i = 0; i < modules.size(); ++i) {
    const std::string& type = modules[i].first;
    const std::string& path = modules[i].second;
    if (type == "Pooling" && i == 1) {
      folder.WithJson(path + "/config.json",
                      [&](const JsonValue& conf) { ReadPooling(conf, plan); });
    } else if (type == "Dense" && i > 1) {
      folder.WithJson(path + "/config.json",
                      [&](const JsonValue& conf) { ReadDense(conf, path, plan); });
    } else if (type == "Normalize" && i + 1 == modules.size()) {
      plan.info.set_unit_embeddings(true);
    } else {
      Require(type == "Transformer" && i == 0 && path.empty(),
              "modules.json: {} is not supported as module {}", InQuotes(type), i);
    }
  }
  const LayerConf& last = *plan.net.layer().rbegin();
  plan.info.set_embedding_layer(last.name());
  if (const char* name = "sentence_bert_config.json"; folder.Find(name)) {
    folder.WithJson(name, [&](const JsonValue& conf) {
      conf.Expect("do_lower_case", "false");
      TextLayout& text = *plan.info.mutable_text();
      text.set_context(std::min(text.context(), conf.Get("max_seq_length", text.context())));
    });
  }
  // A classifier that was exported from here.
  if (last.type() != "dense" || !config.Has(kLabelsOfModules)) return;
  Blueprint classifier;
  classifier.AddClassifier(config[kLabelsOfModules], "");
  plan.info.MergeFrom(classifier.info);
  plan.loss = classifier.loss;
}

std::map<std::string, std::string> WriteSentenceModules(const Net& net, const ModelInfo& info,
                                                        Blueprint& plan) {
  using nlohmann::json;
  const NetConf conf = net.conf();
  std::vector<LayerConf> tail(std::ranges::find(conf.layer(), "blocks", &LayerConf::name),
                              conf.layer().end());
  std::erase_if(tail, [&](const LayerConf& layer) {
    return net.layer(layer.name()).layer_type() == "dropout";
  });
  const auto type = [&](size_t i) {
    return i < tail.size() ? net.layer(tail[i].name()).layer_type() : "";
  };
  if (type(1) != "token_pooling" || !info.text().whole_texts()) return {};

  std::map<std::string, std::string> files = {
      {"sentence_bert_config.json",
       json{{"max_seq_length", info.text().context()}, {"do_lower_case", false}}.dump(2)}};
  json modules = json::array();
  const auto add = [&](const char* kind, const json& settings) {
    std::string path = modules.empty() ? "" : fmt::format("{}_{}", modules.size(), kind);
    if (!settings.is_null()) files[path + "/config.json"] = settings.dump(2);
    modules.push_back({{"idx", modules.size()},
                       {"name", std::to_string(modules.size())},
                       {"path", path},
                       {"type", fmt::format("sentence_transformers.models.{}", kind)}});
    return path;
  };
  add("Transformer", nullptr);
  const std::string pool = ToLower(tail[1].token_pooling_conf().pool());
  json pooling = {{"word_embedding_dimension", net.layer("blocks").GetOutputSampleShape().back()}};
  for (const PoolingName& name : kPoolingNames) pooling[name.flag] = name.ours == pool;
  add("Pooling", pooling);
  AddPooling(pool.c_str(), plan);
  for (size_t i = 2; i < tail.size(); ++i) {
    if (type(i) != "dense") return {};
    const DenseConf& dense = tail[i].dense_conf();
    const size_t inputs = Product(net.layer(tail[i].name()).in_sample_shape());
    const std::string activation =
        DenseActivations().contains(type(i + 1)) ? type(++i) : "identity";
    AddDense(add("Dense", {{"in_features", inputs},
                           {"out_features", dense.num_output()},
                           {"bias", dense.bias_term()},
                           {"activation_function", DenseActivations().at(activation)}}),
             dense.num_output(), dense.bias_term(), activation, plan);
  }
  if (info.unit_embeddings() && info.embedding_layer() == tail.back().name())
    add("Normalize", nullptr);
  files["modules.json"] = modules.dump(2);
  return files;
}

}  // namespace singa::hub
