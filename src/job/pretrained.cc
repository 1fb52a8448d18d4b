#include "job/pretrained.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/device/dry_device.h"
#include "io/text.h"
#include "io/text_layout.h"
#include "job/starting_point.h"
#include "model/layer/lora.h"
#include "model/net/access.h"
#include "model/settings.h"

namespace singa {
namespace {

void RequireSuitedData(const Job& job, const ModelInfo& info) {
  const DataConf& data = job.conf().data();
  Require(!info.has_libsvm() && (!info.has_table() || HasTextColumn(info.table())),
          "it was trained on rows of numbers; name it in init_from, in a job that has its layers");
  if (!data.has_train()) return;
  if (!data.has_text()) {
    Require(info.has_text() || !data.table().has_text_column(),
            "it has no tokenizer, so it cannot read data.table.text_column");
    Require(!info.has_text() || data.table().has_text_column(),
            "it reads text; name a table's column in data.table.text_column, or add data.text for "
            "plain text");
    Require(!ContinuesText(info),
            "it is a language model; to classify texts, add a dense layer to the job");
    return;
  }
  Require(ContinuesText(info),
          "it is not a language model with a tokenizer, so it cannot learn from data.text");
  const uint32_t most = std::max(info.text().context(), info.text().generation_context());
  Require(!info.text().has_generation_context() || data.text().context() <= most,
          "it sees at most {} tokens, but data.text.context is {}", most, data.text().context());
}

/// Gives each transformer the job's `lora`.
void AddLora(const LoraConf& lora, NetConf& conf) {
  for (LayerConf& layer : *conf.mutable_layer()) {
    if (!layer.has_transformer_conf()) continue;
    LoraConf& own = *layer.mutable_transformer_conf()->mutable_lora() = lora;
    for (std::string& pattern : *own.mutable_layers()) {
      if (pattern.starts_with(layer.name() + '.')) pattern.erase(0, layer.name().size() + 1);
    }
  }
  std::vector<std::string> adapted;
  const Net sketch = Sketch(conf, {}).value();
  for (const NetParam& param : sketch.params()) {
    if (const size_t end = param.name.find(".lora_a."); end != std::string::npos)
      adapted.push_back(param.name.substr(0, end));
  }
  for (const std::string& pattern : lora.layers()) {
    Require(std::ranges::any_of(
                adapted, [&](const std::string& name) { return MatchesLayer(pattern, name); }),
            "layers: {} matches no dense layer of a transformer; those of a block are query, key, "
            "value, output, gate, up and down",
            InQuotes(pattern));
  }
  Require(!adapted.empty(),
          "lora changes a transformer, and the pretrained model has none; use freeze instead");
}

bool IsLoraParam(const std::string& name) { return name.find(".lora_") != std::string::npos; }

/// The start of what a checkpoint lacks: a low-rank change, or a head's first layer.
Tensor FreshValues(const NetParam& param, const RandomKey& key) {
  Tensor values(param.info.OnDisk(param.value).shape());
  if (param.name.ends_with(".lora_a.weight")) {
    const double bound = 1 / std::sqrt(values.shape(1));
    Uniform(-bound, bound, &values, key);
  } else if (values.nDim() == 2 && !param.name.ends_with(".lora_b.weight")) {
    Gaussian(0, 0.02, &values, key);
  }
  return values;
}

}  // namespace

void CheckPretrainedSettings(const Job& job) {
  const JobConf& conf = job.conf();
  job.Require("lora", !conf.has_lora() || conf.has_pretrained(),
              "lora needs a model to change; add pretrained.path");
  if (!conf.has_pretrained()) return;
  job.Require("pretrained", !conf.pretrained().path().empty(),
              "pretrained needs a path: a checkpoint's folder, hf:NAME or a model file");
  job.Require("input", conf.input().empty(),
              "the pretrained model has its own input; leave this one out");
  job.Require("layer", !conf.data().has_text() || conf.layer().empty(),
              "a language model keeps its own head; remove the job's layers");
  job.Require("data.text", !conf.data().text().has_tokenizer(),
              "the tokenizer is the pretrained model's; leave yours out");
  job.At("lora", [&] {
    RequireFinite(conf.lora());
    LoraScale(conf.lora());
  });
}

Base OpenBase(const Job& job) {
  if (!job.conf().has_pretrained()) return nullptr;
  const std::string& path = job.conf().pretrained().path();
  return job.At("pretrained", [&] {
    auto base = std::make_shared<PretrainedModel>(PretrainedModel::Open(
        path, job.conf().layer().empty() ? PretrainedModel::kWhole : PretrainedModel::kFeatures));
    At(path, [&] {
      Require(CanSketch(base->net.layer()),
              "it has a layer that is not built in; name it in init_from instead");
      RequireSuitedData(job, base->info);
    });
    return base;
  });
}

DataConf DataSettingsFor(const Job& job, const PretrainedModel& base) {
  DataConf conf = job.conf().data();
  const bool same_classes =
      job.conf().layer().empty() || (conf.class_name().empty() && !base.info.class_name().empty());
  if (same_classes && base.info.has_masks())
    *conf.mutable_masks() = InheritedMasks(base.info.masks(), conf.masks());
  if (conf.class_name().empty()) *conf.mutable_class_name() = base.info.class_name();
  if (!conf.has_resize() && base.info.has_resize()) conf.set_resize(base.info.resize());
  if (base.info.has_image()) {
    *conf.mutable_image() = base.info.image();
    conf.mutable_image()->MergeFrom(job.conf().data().image());
  }
  return conf;
}

void Inherit(const Job& job, const PretrainedModel& base, ModelInfo* info) {
  // Its own head keeps its units.
  if (job.conf().layer().empty()) InheritTargetScaling(job, base.info, info);
  if (base.info.has_preprocessing()) *info->mutable_preprocessing() = base.info.preprocessing();
  if (base.info.has_embedding_layer()) info->set_embedding_layer(base.info.embedding_layer());
  info->set_unit_embeddings(base.info.unit_embeddings());
  *info->mutable_checkpoint_file() = base.info.checkpoint_file();
}

Net NetOfBase(const Job& job, const PretrainedModel& base, const Shape& input_shape,
              const NetOptions& options) {
  NetConf conf = base.net;
  if (!input_shape.empty())
    conf.mutable_input(0)->mutable_shape()->Assign(input_shape.begin(), input_shape.end());
  job.At(input_shape.empty() ? "pretrained" : "input_shape", [&] { Sketch(conf, {}); });
  const bool lora = job.conf().has_lora();
  if (lora) job.At("lora", [&] { AddLora(job.conf().lora(), conf); });

  std::set<std::string> fresh;
  const auto values = [&](const NetParam& param) {
    Tensor known = IsLoraParam(param.name) ? Tensor() : base.values(param);
    if (!known.empty()) return known;
    fresh.insert(param.name);
    return FreshValues(param,
                       {.seed = options.seed, .stream = static_cast<uint32_t>(fresh.size())});
  };
  Net net = job.At("pretrained", [&] {
    return IsDry(*options.device) ? Net(conf, options) : NetAccess::Around(conf, options, values);
  });
  if (!lora) return net;
  const auto layers = net.layers();
  for (const auto& layer : layers) {
    const std::vector<std::string> names = layer->param_names();
    if (std::ranges::none_of(names, IsLoraParam)) {
      if (!names.empty() && !fresh.contains(names[0])) net.Freeze(AsPattern(layer->name()));
      continue;
    }
    for (const std::string& name : names) {
      if (!IsLoraParam(name)) net.Freeze(AsPattern(name));
    }
  }
  return net;
}

void FreezeBase(const PretrainedModel& base, Net* net) {
  for (const LayerConf& layer : base.net.layer()) net->Freeze(AsPattern(layer.name()));
}

}  // namespace singa
