#include "serve/quantization.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/tensor/grid_ops.h"
#include "core/tensor/norm_ops.h"
#include "model/built_in.h"
#include "model/layer/compact.h"
#include "model/layer/layer_types.h"
#include "model/net/access.h"
#include "model/net/merging.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/layer/convolution.h"
#include "singa-like/model/layer/embedding.h"

namespace singa {
namespace {

bool HasConvolution(const Net& net) {
  return std::ranges::any_of(net.layers(),
                             [](const auto& layer) { return IsExactly<Convolution>(*layer); });
}

// Whether the sums of its products fit int32.
bool IsShallow(Layer& layer) {
  if (IsExactly<Embedding>(layer)) return true;
  for (size_t i = 0; const Tensor& value : layer.param_values()) {
    const ParamInfo info = layer.param_info(i++);
    if (info.compactable && value.Size() / info.OnDisk(value).shape(0) > kMaxInt8Depth)
      return false;
  }
  return true;
}

// Whether rounding the weights changes a typical channel's output by over 2% of its spread. That
// happens to a first convolution on grey images: filters that compare colours then give almost 0,
// and a batch norm that was trained on such images magnifies what is left.
bool IsDelicate(const Convolution& layer, const Tensor& x) {
  if (!layer.is_planar()) return false;
  const Tensor& weight = layer.weight();
  const Tensor rounded = QuantizeWeight(weight, true).Widened().AsType(weight.data_type());
  const Tensor error = Mean(Square(Convolve(layer.spec(), x, rounded - weight, {})), {0, 2, 3});
  const Tensor spread = ChannelMoments(Convolve(layer.spec(), x, weight, {})).variance;
  return Mean(Minimum(error / Maximum(spread, 1e-30), 1)).Item() > 0.02 * 0.02;
}

// The layers that stay float, starting from `names`. Those that have a parameter in common go
// together. Only a dense layer's tie to an embedding is known to have its scales along the same
// axis.
std::set<std::string> WithoutInt8Form(const Net& net, const NetConf& conf,
                                      std::set<std::string> names) {
  std::map<std::string, std::string> owners;  // Of each parameter.
  for (const NetParam& param : net.params())
    owners[param.name] = param.name.substr(0, param.name.size() - param.info.role.size() - 1);
  std::vector<std::pair<std::string, std::string>> links;
  for (const LayerConf& layer : conf.layer()) {
    if (!HasInt8Form(layer.type()) || !IsShallow(net.layer(layer.name())))
      names.insert(layer.name());
    if (layer.has_share()) links.emplace_back(layer.name(), layer.share());
    for (int i = 0; i < layer.param_size(); ++i) {
      if (!layer.param(i).has_tie()) continue;
      links.emplace_back(layer.name(), owners.at(layer.param(i).tie()));
      if (i > 0 || !layer.dense_conf().has_tie()) names.insert(layer.name());
    }
  }
  for (size_t before = 0; std::exchange(before, names.size()) != names.size();) {
    for (const auto& [one, other] : links) {
      if (names.contains(one) || names.contains(other)) names.insert({one, other});
    }
  }
  return names;
}

// Gives each parameter of `to` the value of its namesake, rounded if it is int8.
void CopyRounded(const Net& from, const Net& to, bool calibrated) {
  const auto by_name = [](const Net& net) {
    std::map<std::string, Tensor> values;
    for (const NetParam& param : net.params()) values[param.name] = param.info.OnDisk(param.value);
    return values;
  };
  std::map<std::string, Tensor> targets = by_name(to);
  for (const auto& [name, value] : by_name(from)) {
    Tensor& target = targets.at(name);
    if (target.data_type() != kInt8) {
      target.CopyData(value);
      continue;
    }
    const Int8Weight rounded = At(fmt::format("\"{}\"", name), [&] {
      const Tensor weight = value.To(to.device());
      return QuantizeWeight(GridConvolution::Filters(weight), calibrated && weight.nDim() > 2);
    });
    // A volume's filters have the depth before the channels.
    (target.nDim() == 5 ? SwapAxes(target, 1, 2) : target).CopyData(rounded.values);
    targets.at(name + "_scale").CopyData(rounded.scale);
  }
}

}  // namespace

Quantizer::Quantizer(const Net& net) : net_(net) {
  Require(!IsQuantized(net.conf()), "the model is in int8 already");
  RequireRecreatable(net);
  for (const std::string& name : ReadersOfRawFeatures(net)) features_[name] = {};
}

void Quantizer::Calibrate(const std::vector<Tensor>& inputs) {
  if (inputs[0].shape(0) == 0 || (!HasConvolution(net_) && features_.empty())) return;
  NetAccess::Watch(net_, inputs, [&](const Layer& layer, const Tensor& x) {
    if (IsExactly<Convolution>(layer)) {
      const bool first_look = !inputs_.contains(layer.name());
      inputs_[layer.name()].Add(x);
      if (first_look && x.shape(1) == 3 && IsDelicate(dynamic_cast<const Convolution&>(layer), x))
        delicate_.insert(layer.name());
    }
    if (features_.contains(layer.name())) features_[layer.name()].Add(x);
  });
}

Net Quantizer::Finish(const std::shared_ptr<Device>& cpu) const {
  const std::optional<Net> merged = HasLora(net_) ? std::optional(MergeLora(net_)) : std::nullopt;
  const Net& source = merged ? *merged : net_;
  NetConf conf = source.conf();
  conf.clear_freeze();
  std::set<std::string> unlike;
  for (const auto& [name, sizes] : features_) {
    if (!sizes.AreAlike()) unlike.insert(name);
  }
  if (!unlike.empty()) {
    Warn(
        fmt::format("\"{}\" stays in float32: it reads the input's features, and no calibration "
                    "samples show them to be of like size",
                    fmt::join(unlike, "\", \"")));
  }
  unlike.insert(delicate_.begin(), delicate_.end());
  const std::set<std::string> floating = WithoutInt8Form(source, conf, unlike);
  for (LayerConf& layer : *conf.mutable_layer()) {
    if (floating.contains(layer.name())) continue;
    layer.clear_param();
    layer.clear_optimizer();
    layer.clear_max_gain();
    layer.clear_lipschitz();
    Int8Conf& int8 = *layer.mutable_int8();
    if (const auto seen = inputs_.find(layer.name()); seen != inputs_.end()) {
      const auto [low, high] = seen->second.BestRange();
      if (low == high) {
        Warn(fmt::format("\"{}\" computes in float32: its input is 0 for every sample",
                         layer.name()));
        continue;
      }
      int8.set_input_min(low);
      int8.set_input_max(high);
    }
  }
  if (inputs_.empty() && HasConvolution(net_)) {
    Warn(
        "without samples to calibrate with, convolutions store their weights in int8 but compute "
        "in float32; for speed, give some typical inputs");
  }
  Require(IsQuantized(conf),
          "no layer of the model has an int8 form; dense, convolution, embedding, attention and "
          "transformer layers do, unless they are tied to one another, read raw features, or are "
          "inside a custom module or an ensemble, as in the net that init writes for a table");
  Net net = NetAccess::Blank(conf, {.device = cpu, .fuse = net_.options().fuse});
  CopyRounded(source, net, !inputs_.empty());
  if (net_.loss()) net.Compile(nullptr, net_.loss());
  return net;
}

std::vector<std::string> FloatLayersOf(const Net& net) {
  std::vector<std::string> names;
  const NetConf conf = net.conf();
  for (const LayerConf& settings : conf.layer()) {
    Layer& layer = net.layer(settings.name());
    const bool int8 =
        IsExactly<Convolution>(layer) ? InputBytesOf(settings).has_value() : settings.has_int8();
    if (!int8 &&
        std::ranges::any_of(layer.param_values(), [](const Tensor& x) { return x.nDim() > 1; }))
      names.push_back(settings.name());
  }
  return names;
}

}  // namespace singa
