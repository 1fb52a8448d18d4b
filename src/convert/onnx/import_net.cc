#include "convert/onnx/import_net.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "convert/onnx/import_limits.h"
#include "model/net/footprint.h"
#include "singa-like/model/registry.h"

namespace singa::onnx_import {

namespace {

const std::string& NameOfDraft(const Draft& draft) { return draft.conf.name(); }

}  // namespace

Draft DraftOf(const std::string& type) {
  Draft draft;
  draft.conf.set_type(type);
  return draft;
}

void RequireSmallSample(const Shape& sample) {
  Require(sample.size() < kMaxRank && Product(sample) <= kMaxSampleValues,
          "samples of {} are too large: the limits are {} axes and {} values", sample, kMaxRank - 1,
          kMaxSampleValues);
}

void RequireInOrder(const Flow& flow) {
  Require(flow.in_order(), "it reads transposed samples, and no layer transposes");
}

void RequireBatchFirst(const Flow& flow) {
  RequireInOrder(flow);
  Require(flow.batch_axis() == 0, "the batch must be the first axis, but the shape is {}",
          flow.Describe());
}

std::string NetDraft::FreeName(std::string wish) {
  std::ranges::replace(wish, ':', '_');  // "cut:1" is a layer's second output.
  wish = TensorName(wish);
  const auto taken = [&](const std::string& name) {
    return layer_of_.contains(name) || reserved_.contains(name);
  };
  if (!taken(wish)) return wish;
  int& count = last_count_.try_emplace(wish, 2).first->second;
  while (taken(fmt::format("{}_{}", wish, count))) ++count;
  return fmt::format("{}_{}", wish, count);
}

Port NetDraft::AddInput(const std::string& name, const Shape& sample) {
  InputConf& input = *inputs_.add_input();
  input.set_name(FreeName(name));
  input.mutable_shape()->Add(sample.begin(), sample.end());
  layer_of_[input.name()] = "";
  return {input.name(), sample};
}

std::vector<Port> NetDraft::Add(Draft draft, const std::vector<Port>& inputs) {
  RequireLayerCount(layers_.size() + 1);
  LayerConf& conf = draft.conf;
  draft.inputs = inputs;
  draft.wished_name = conf.name();
  conf.clear_input();
  conf.set_name(FreeName(conf.name().empty() ? conf.type() : conf.name()));
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const Port& input : inputs) {
    conf.add_input(input.name);
    shapes.push_back(input.sample);
  }
  const auto layer = CreateLayer(conf.type());
  layer->ToDevice(dry_);
  layer->Setup(shapes, conf);

  std::vector<Port> outputs(layer->output_count());
  for (size_t k = 0; k < outputs.size(); ++k) {
    outputs[k] = {k == 0 ? conf.name() : fmt::format("{}:{}", conf.name(), k),
                  layer->GetOutputSampleShape(static_cast<int>(k))};
    RequireSmallSample(outputs[k].sample);
  }
  for (const Port& output : outputs) layer_of_[output.name] = conf.name();
  layers_.push_back(std::move(draft));
  return outputs;
}

const Draft* NetDraft::LayerOf(const Port& port) const {
  const auto found = std::ranges::find(layers_, port.name, NameOfDraft);
  return found == layers_.end() ? nullptr : &*found;
}

Draft NetDraft::Withdraw(const Port& port) {
  const auto found = std::ranges::find(layers_, port.name, NameOfDraft);
  Draft draft = std::move(*found);
  layers_.erase(found);
  layer_of_.erase(port.name);
  return draft;
}

Port NetDraft::Flat(const Flow& flow) {
  RequireInOrder(flow);
  const Port& port = flow.port();
  if (port.sample.size() == 1) return port;
  if (!flattened_.contains(port.name)) flattened_[port.name] = Add(DraftOf("flatten"), {port})[0];
  return flattened_[port.name];
}

Port NetDraft::Whole(const Flow& flow) {
  RequireInOrder(flow);
  if (flow.sample() == flow.port().sample) return flow.port();
  Require(flow.rank() <= 2, "it reads {} reshaped to {}, and layers can only flatten",
          Flow(flow.port()).Describe(), flow.Describe());
  return Flat(flow);
}

Port NetDraft::Channels(const Flow& flow) {
  RequireBatchFirst(flow);
  const size_t channels = flow.Before(std::min<size_t>(2, flow.rank()));
  if (flow.port().sample[0] == channels) return flow.port();
  return channels == Product(flow.sample()) ? Flat(flow) : Whole(flow);
}

void NetDraft::Expose(const Port& port, const std::string& name) {
  const Draft* layer = LayerOf(port);
  if (layer != nullptr && layer->wished_name == name && !layer->conf.has_slice_conf() &&
      name == TensorName(name) && name.find(':') == std::string::npos) {
    renamed_[port.name] = name;
    exposed_.insert(port.name);
    return;
  }
  reserved_.erase(name);
  Draft alias = DraftOf("identity");
  alias.conf.set_name(name);
  exposed_.insert(Add(std::move(alias), {port})[0].name);
}

void NetDraft::DropUnused(const std::string& output) {
  std::set<std::string> used = exposed_;
  used.insert(layer_of_.at(output));
  for (const Draft& draft : std::views::reverse(layers_)) {
    if (!used.contains(draft.conf.name())) continue;
    for (const std::string& input : draft.conf.input()) used.insert(layer_of_.at(input));
  }
  std::erase_if(layers_, [&](const Draft& draft) { return !used.contains(draft.conf.name()); });
}

void NetDraft::Finish(const Port& output, ForeignNet* foreign) {
  DropUnused(output.name);
  const auto last = std::ranges::find(layers_, output.name, NameOfDraft);
  const bool read = std::ranges::any_of(layers_, [&](const Draft& draft) {
    return std::ranges::any_of(draft.conf.input(), [&](const std::string& input) {
      return layer_of_.at(input) == output.name;
    });
  });
  if (last == layers_.end() || read) {
    Add(DraftOf("identity"), {output});
  } else {
    std::rotate(last, last + 1, layers_.end());
  }

  foreign->conf = inputs_;
  std::map<std::string, std::string> owners;
  std::string previous = inputs_.input_size() == 1 ? inputs_.input(0).name() : "";
  for (const Draft& draft : layers_) {
    LayerConf& conf = *foreign->conf.add_layer() = draft.conf;
    const auto rename = [&](std::string& name) {
      if (renamed_.contains(name)) name = renamed_[name];
    };
    rename(*conf.mutable_name());
    for (std::string& input : *conf.mutable_input()) rename(input);
    if (conf.input_size() == 1 && conf.input(0) == previous) conf.clear_input();
    previous = conf.name();
    if (!draft.origin.empty() && !owners.emplace(draft.origin, conf.name()).second) {
      conf.set_share(owners[draft.origin]);
      continue;
    }
    for (const auto& [role, values] : draft.params)
      foreign->tensors[conf.name() + "." + role] = values;
  }
}

}  // namespace singa::onnx_import
