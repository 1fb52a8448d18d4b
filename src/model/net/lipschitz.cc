#include "singa-like/model/lipschitz.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "model/access.h"

namespace singa {

LipschitzBounds BoundLipschitz(const Net& net, std::optional<double> p) {
  const NetConf conf = net.conf();
  for (const LayerConf& layer : conf.layer()) {
    if (!p && layer.has_lipschitz()) p = layer.lipschitz().p();
  }
  LipschitzBounds bounds = {p.value_or(2), {}, {}};
  Require(bounds.p == 1 || bounds.p == 2 || bounds.p == HUGE_VAL, "p must be 1, 2 or inf, got {}",
          bounds.p);

  std::map<std::string, double> so_far;  // By value; NaN where there is none.
  for (const InputConf& input : conf.input()) so_far[input.name()] = 1;
  double last = 1;
  for (int i = 0; const auto& layer : net.layers()) {
    const LayerConf& own = conf.layer(i++);
    const LayerTraits traits = TraitsOf(*layer);
    double in = own.input().empty() ? last : 0;
    for (const std::string& name : own.input()) {
      const double more = so_far.at(so_far.contains(name) ? name : name.substr(0, name.rfind(':')));
      if (!traits.joins_inputs) {
        in += more;
      } else if (bounds.p == HUGE_VAL) {
        in = std::isnan(more) ? more : std::max(in, more);
      } else {
        in = bounds.p == 1 ? in + more : std::hypot(in, more);
      }
    }
    std::optional<double>& bound = bounds.layers.emplace_back();
    if (traits.lipschitz) bound = traits.lipschitz(bounds.p);
    last = so_far[own.name()] = in * bound.value_or(NAN);
  }
  if (!std::isnan(last)) bounds.net = last;
  return bounds;
}

}  // namespace singa
