#include "io/foreign_net.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "io/inputs.h"
#include "model/net/footprint.h"

namespace singa {

namespace {

// By the last layer that changes the output's values.
LossConf UsualLoss(const Net& net) {
  const NetConf conf = net.conf();
  const auto layers = net.layers();
  LossConf loss;
  std::string source;  // The layer to look at next; none stands for the one before.
  for (size_t i = layers.size(); i-- > 0;) {
    if (!source.empty() && layers[i]->name() != source) continue;
    const std::string type = layers[i]->layer_type();
    if (type == "softmax") loss.set_type("cross_entropy");
    if (type == "sigmoid") loss.set_type("binary_cross_entropy");
    if (type != "identity" && type != "flatten" && type != "dropout") break;
    const auto& inputs = conf.layer(static_cast<int>(i)).input();
    source = inputs.empty() ? "" : inputs[0];
  }
  return loss;
}

void SetForeignValues(const ForeignNet& foreign, const Net& net) {
  NamedTensors unused = foreign.tensors;
  for (const NetParam& param : foreign.tensors.empty() ? std::vector<NetParam>() : net.params()) {
    const auto given = unused.find(param.name);
    Require(given != unused.end(), "there are no values for \"{}\"", param.name);
    Tensor value = param.info.OnDisk(param.value);
    At(fmt::format("\"{}\"", param.name), [&] {
      Require(given->second.shape() == value.shape(),
              "the file's values are {}, but the layer needs {}", given->second.shape(),
              value.shape());
      RequireFiniteValues(Contiguous(given->second));
    });
    value.CopyData(given->second);
    unused.erase(given);
  }
  if (!unused.empty())
    Reject("the net has no place for the values of \"{}\"", unused.begin()->first);
}

}  // namespace

void Obstacles::Add(const std::string& place, const std::string& problem) {
  auto known =
      std::ranges::find_if(problems_, [&](const auto& entry) { return entry.first == problem; });
  if (known == problems_.end()) known = problems_.insert(known, {problem, {}});
  known->second.push_back(place);
}

void Obstacles::Refuse(const std::string& action) const {
  if (empty()) return;
  constexpr size_t kPlacesShown = 3;
  std::string lines;
  for (const auto& [problem, places] : problems_) {
    const std::span shown(places.data(), std::min(places.size(), kPlacesShown));
    lines += fmt::format("\n  {}", fmt::join(shown, ", "));
    if (shown.size() < places.size())
      lines += fmt::format(" and {} more", places.size() - shown.size());
    lines += ": " + problem;
  }
  Reject("cannot {} exactly:{}", action, lines);
}

LoadedNet Realize(const ForeignNet& foreign) {
  Require(foreign.conf.layer_size() > 0, "the model has no layers");
  // A small file must not have a large net allocated.
  if (const auto sketch = Sketch(foreign.conf, {.data_type = foreign.data_type}))
    SetForeignValues(foreign, *sketch);
  Net net(foreign.conf, {.data_type = foreign.data_type});
  SetForeignValues(foreign, net);

  net.Compile(nullptr, CreateLoss(foreign.loss.value_or(UsualLoss(net))));
  RequireSuits(foreign.info, net);
  return {std::move(net), foreign.info, {}};
}

}  // namespace singa
