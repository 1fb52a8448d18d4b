#include "model/loss/class_weights.h"

#include <algorithm>
#include <cmath>

#include "model/loss/targets.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

ClassWeights::ClassWeights(const LossConf& conf)
    : values_(conf.class_weight().begin(), conf.class_weight().end()) {
  for (const double weight : values_) {
    Require(std::isfinite(weight) && weight >= 0, "class_weight must be 0 or more, got {}", weight);
  }
  Require(std::ranges::any_of(values_, [](double weight) { return weight > 0; }),
          "class_weight must be above 0 for some class");
}

Tensor ClassWeights::On(const std::shared_ptr<Device>& device, DataType type,
                        size_t outputs) const {
  const size_t classes = std::max<size_t>(outputs, 2);  // A single output tells two apart.
  Require(values_.size() == classes, "class_weight has {} values, but there are {} classes",
          values_.size(), classes);
  const std::scoped_lock lock(mutex_);
  for (const Tensor& weights : placed_) {
    if (weights.device() == device && weights.data_type() == type) return weights;
  }
  return placed_.emplace_back(Tensor::From({classes}, values_, device).AsType(type));
}

void ClassWeights::Apply(const Tensor& target, size_t outputs, Tensor* losses,
                         Tensor* gradient) const {
  const Tensor weights = On(losses->device(), losses->data_type(), outputs);
  Tensor each;
  if (target.data_type() == kInt) {  // An ignored label has no loss, so any weight will do.
    each = GatherRows(
        weights, Clip(target.AsType(kFloat64), 0, static_cast<double>(outputs - 1)).AsType(kInt));
  } else if (outputs == 1) {
    each = Reshape(target, losses->shape()) * (values_[1] - values_[0]) + values_[0];
  } else {
    each = Sum(target * weights, 1);
  }
  *losses = *losses * each;
  if (!gradient->empty()) *gradient = ScaleSamples(*gradient, each);
}

}  // namespace singa
