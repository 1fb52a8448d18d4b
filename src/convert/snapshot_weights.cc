#include "convert/snapshot_weights.h"

#include <array>
#include <map>
#include <utility>
#include <vector>

#include "convert/bare_weights.h"
#include "convert/foreign_net.h"
#include "io/inputs.h"
#include "io/snapshot_file.h"
#include "io/text.h"
#include "model/access.h"

namespace singa {
namespace {

struct SnapshotParam {
  std::string layer;
  std::string role;
  Tensor value;
  std::vector<std::string> names;  // In the order in which they are tried.
};

// SINGA's layers join their name and the parameter's with "_" or, in later versions, "/".
std::vector<std::string> SnapshotNames(Layer& layer, size_t i) {
  constexpr std::array kOfBatchNorm = {"gamma", "beta", "mean", "var"};
  std::vector<std::string> roles = {layer.param_info(i).role};
  if (layer.layer_type() == "batchnorm" && i < kOfBatchNorm.size())
    roles.insert(roles.begin(), kOfBatchNorm[i]);
  std::vector<std::string> names = {layer.param_name(i)};
  for (const std::string& role : roles) {
    names.push_back(layer.name() + "_" + role);
    names.push_back(layer.name() + "/" + role);
  }
  return names;
}

std::vector<SnapshotParam> SnapshotParamsOf(const Net& net) {
  const NetConf conf = net.conf();
  std::vector<SnapshotParam> params;
  for (int k = 0; const auto& layer : net.layers()) {
    const LayerConf& own = conf.layer(k++);
    if (own.has_share()) continue;
    Require(!own.has_int8(), "layer \"{}\" is quantised; import into the float net", own.name());
    const std::vector<Tensor> values = layer->param_values();
    for (size_t i = 0; i < values.size(); ++i) {
      if (layer->param_specs(i).has_tie()) continue;
      params.push_back(
          {layer->name(), layer->param_info(i).role, values[i], SnapshotNames(*layer, i)});
    }
  }
  Require(!params.empty(), "the net has no weights");
  return params;
}

// Takes the parameter's tensor out of `stored`.
Tensor TakeFromSnapshot(const SnapshotParam& param, std::map<std::string, Tensor>* stored) {
  for (const std::string& name : param.names) {
    const auto found = stored->extract(name);
    if (!found) continue;
    const Tensor value =
        InShapeOf(param.value, param.role, found.mapped()).AsType(param.value.data_type());
    At(InQuotes(name), [&] { RequireFiniteValues(value); });
    return value;
  }
  Reject("no tensor for the {}; name the layer as the file does, or give param {{ name: ... }}",
         param.role);
}

}  // namespace

void ReadSnapshotWeights(const std::string& path, Net* net) {
  std::vector<SnapshotParam> params = SnapshotParamsOf(*net);
  uint64_t needed = 0;
  for (const SnapshotParam& param : params) needed += param.value.Size();
  const std::string file = FindSnapshotFile(path);
  std::map<std::string, Tensor> stored = ReadSnapshotFile(file, LimitForWeights(needed));
  std::erase_if(stored, [](const auto& named) { return named.second.empty(); });

  Obstacles obstacles;
  std::vector<Tensor> values;
  for (const SnapshotParam& param : params) {
    try {
      values.push_back(TakeFromSnapshot(param, &stored));
    } catch (const InputError& error) {
      obstacles.Add(fmt::format("layer \"{}\"", param.layer), error.what());
    }
  }
  for (const auto& [name, tensor] : stored)
    obstacles.Add("tensor " + InQuotes(name), "the net has no such parameter");
  At(file, [&] { obstacles.Refuse("read SINGA's snapshot"); });
  for (size_t i = 0; i < params.size(); ++i) params[i].value.CopyData(values[i]);
}

}  // namespace singa
