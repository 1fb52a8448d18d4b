#include "singa-like/model/layer/reduction.h"

#include <algorithm>
#include <array>

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/settings.h"

namespace singa {
namespace {

struct Reducer {
  std::string_view name;
  Tensor (*reduce)(const Tensor&, const Axes&, bool);
};
constexpr auto kReducers = std::to_array<Reducer>({{"mean", Mean},
                                                   {"sum", Sum},
                                                   {"max", Max},
                                                   {"min", Min},
                                                   {"prod", Prod},
                                                   {"logsumexp", LogSumExp}});

std::vector<size_t> ReducedAxes(const ReduceConf& c, const Shape& sample) {
  const size_t rank = sample.size() + 1;
  if (c.axis().empty()) return SampleShape(Axes().In(rank));
  std::vector<size_t> axes = Axes(std::vector(c.axis().begin(), c.axis().end())).In(rank);
  Require(std::ranges::count(axes, 0) == 0, "axis 0 is the batch; a sample's axes count from 1");
  return axes;
}

}  // namespace

std::optional<Shape> Reduction::OutputShape(const std::vector<Shape>& in) const {
  const ReduceConf& c = conf().reduce_conf();
  FindType(kReducers, c.op(), "op");
  const std::vector<size_t> axes = ReducedAxes(c, OnlyShape(in));
  Shape out;
  for (size_t axis = 1; const size_t size : in[0]) {
    const bool stays = std::ranges::count(axes, axis++) == 0;
    if (stays || c.keep_axes()) out.push_back(stays ? size : 1);
  }
  return out.empty() ? Shape{1} : out;
}

Tensor Reduction::Compute(const Tensor& x) {
  const ReduceConf& c = conf().reduce_conf();
  const Tensor y = FindType(kReducers, c.op(), "op")
                       .reduce(x, ReducedAxes(c, SampleShape(x.shape())), c.keep_axes());
  return y.nDim() == 1 ? Reshape(y, {y.shape(0), 1}) : y;
}

LayerTraits Reduction::traits() const { return UsualTraits(this); }

}  // namespace singa
