#include "singa-like/model/lipschitz.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/device/op_types.h"
#include "model/built_in.h"
#include "model/optimizer/operator_norm.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/activation.h"
#include "singa-like/model/layer/pooling.h"

namespace singa {
namespace {

// An input reaches at most `overlap` outputs: whole in a maximum, and divided in an average.
double PoolingBound(const Pooling& layer, double p) {
  const PoolingSpec spec = layer.SpecFor(WithBatch(1, layer.in_sample_shape()));
  const Shape out = layer.GetOutputSampleShape();
  double overlap = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t kernel = spec.window.kernel[axis];
    const size_t stride = spec.window.stride[axis];
    const size_t padded = layer.in_sample_shape()[1 + axis] + 2 * spec.window.pad[axis];
    overlap *= static_cast<double>(std::min(DivideUp(kernel, stride), out[1 + axis]));
    if (!spec.maximum)
      overlap /= static_cast<double>(std::min(kernel, padded - (out[1 + axis] - 1) * stride));
  }
  return std::pow(overlap, 1 / p);
}

std::optional<double> LayerBound(Layer& layer, double p) {
  if (!IsBuiltIn(layer)) return std::nullopt;
  if (OperatorNorm::Has(layer)) return OperatorNorm(layer, p).Compute();
  if (const auto* pooling = dynamic_cast<Pooling*>(&layer)) return PoolingBound(*pooling, p);
  const std::string type = layer.layer_type();
  if (type == "scale" || type == "prelu") {
    const double largest = Reduce(ReduceOp::kMax, Abs(layer.param_values()[0])).Item();
    return type == "scale" ? largest : std::max(1.0, largest);
  }
  if (const auto* activation = dynamic_cast<Activation*>(&layer); type == "relu") {
    return std::max(1.0, std::abs(activation->Negative_slope()));
  }
  // The steepest slopes. A row of softmax's Jacobian has the absolute sum 2·y·(1 − y).
  static const std::map<std::string, double> fixed = {
      {"add", 1},     {"bias", 1},        {"clip", 1},       {"concat", 1}, {"dropout", 1},
      {"flatten", 1}, {"identity", 1},    {"sigmoid", 0.25}, {"slice", 1},  {"softmax", 0.5},
      {"split", 1},   {"swish", 1.09984}, {"tanh", 1}};
  const auto found = fixed.find(type);
  return found == fixed.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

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
    double in = own.input().empty() ? last : 0;
    for (const std::string& name : own.input()) {
      const double more = so_far.at(so_far.contains(name) ? name : name.substr(0, name.rfind(':')));
      if (layer->layer_type() != "concat") {
        in += more;
      } else if (bounds.p == HUGE_VAL) {
        in = std::isnan(more) ? more : std::max(in, more);
      } else {
        in = bounds.p == 1 ? in + more : std::hypot(in, more);
      }
    }
    last = so_far[own.name()] =
        in * bounds.layers.emplace_back(LayerBound(*layer, bounds.p)).value_or(NAN);
  }
  if (!std::isnan(last)) bounds.net = last;
  return bounds;
}

}  // namespace singa
