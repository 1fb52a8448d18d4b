#include "io/foreign_net.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "io/inputs.h"
#include "model/net/footprint.h"

namespace singa {

namespace {

constexpr size_t kPlacesShown = 3;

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
    const Tensor values = std::move(unused.extract(given).mapped());
    if (values.empty()) continue;
    Tensor value = param.info.OnDisk(param.value);
    At(fmt::format("\"{}\"", param.name), [&] {
      Require(values.shape() == value.shape(), "the file's values are {}, but the layer needs {}",
              values.shape(), value.shape());
      RequireFiniteValues(Contiguous(values));
    });
    value.CopyData(values);
  }
  if (!unused.empty())
    Reject("the net has no place for the values of \"{}\"", unused.begin()->first);
}

}  // namespace

void Obstacles::Add(const std::string& place, const std::string& problem) {
  auto known = std::ranges::find(problems_, problem, &Problem::text);
  if (known == problems_.end()) {
    if (problems_.size() == kProblemsShown) {
      ++others_;
      return;
    }
    known = problems_.insert(known, {problem});
  }
  if (known->places < kPlacesShown) known->first_places += (known->places > 0 ? ", " : "") + place;
  ++known->places;
}

void Obstacles::Refuse(const std::string& action) const {
  if (empty()) return;
  std::string lines;
  for (const auto& [text, first_places, places] : problems_) {
    lines += "\n  " + first_places;
    if (places > kPlacesShown) lines += fmt::format(" and {} more", places - kPlacesShown);
    lines += ": " + text;
  }
  if (others_ > 0) lines += fmt::format("\n  and {} more", others_);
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
