#include "convert/foreign_net.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "io/inputs.h"
#include "model/loss/reading.h"
#include "model/net/footprint.h"
#include "serve/output_kind.h"

namespace singa {

namespace {

constexpr size_t kPlacesShown = 3;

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

  net.Compile(nullptr, foreign.loss ? CreateLoss(*foreign.loss) : AssumeLoss(net));
  RequireSuits(foreign.info, net);
  ModelInfo info = foreign.info;
  // A `resize` that is stated later must not pass for training on a folder of classes.
  const bool labels = TypeOf(net.loss().get())->is_binary() && ScoreCount(net) > 1;
  if (labels && OutputKindOf(net, info) != OutputKind::kClasses) info.set_multi_label(true);
  return {std::move(net), std::move(info), {}};
}

}  // namespace singa
