#include "model/net/merging.h"

#include <algorithm>
#include <map>

#include "model/layer/lora.h"
#include "model/net/access.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

bool HasLora(const Net& net) {
  const NetConf conf = net.conf();
  return std::ranges::any_of(conf.layer(), [](const LayerConf& layer) {
    return layer.transformer_conf().has_lora() || layer.attention_conf().has_lora();
  });
}

Net MergeLora(const Net& net) {
  NetConf conf = net.conf();
  conf.clear_freeze();
  std::map<std::string, double> scales;  // By the layer's name and a dot.
  for (LayerConf& layer : *conf.mutable_layer()) {
    const auto strip = [&](auto* settings) {
      scales[layer.name() + '.'] = LoraScale(settings->lora());
      settings->clear_lora();
    };
    if (layer.has_transformer_conf()) strip(layer.mutable_transformer_conf());
    if (layer.has_attention_conf()) strip(layer.mutable_attention_conf());
  }
  std::map<std::string, Tensor> values;
  for (const NetParam& param : net.params()) values[param.name] = param.info.OnDisk(param.value);

  Net merged = NetAccess::Around(conf, net.options(), [&](const NetParam& param) {
    const std::string dense = param.name.substr(0, param.name.rfind('.'));
    const auto a = values.find(dense + ".lora_a.weight");
    if (!param.name.ends_with(".weight") || a == values.end()) return values.at(param.name);
    const double scale =
        scales.at(param.name.substr(0, param.name.size() - param.info.role.size()));
    return values.at(param.name) + Mult(values.at(dense + ".lora_b.weight") * scale, a->second);
  });
  merged.Compile(nullptr, net.loss());
  return merged;
}

}  // namespace singa
