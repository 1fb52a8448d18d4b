#include "train/weight_average.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/element_types.h"
#include "core/tensor/training_ops.h"

namespace singa {

// The average spans about 1/(1 − decay) steps, and the interval is at most a tenth of that.
WeightAverage::WeightAverage(const Net& net, double decay, std::vector<Tensor> values)
    : net_(net),
      decay_(decay),
      interval_(std::lround(std::clamp(0.1 / (1 - decay), 1.0, 8.0))),
      values_(std::move(values)) {}

void WeightAverage::EndStep(uint64_t of_run, size_t of_epoch) {
  if (of_epoch % interval_ == 0) TakeIn(of_run, interval_);
}

void WeightAverage::EndEpoch(uint64_t of_run, size_t of_epoch) {
  if (of_epoch % interval_ != 0) TakeIn(of_run, of_epoch % interval_);
}

void WeightAverage::TakeIn(uint64_t last_step, size_t steps) {
  double kept = 1;
  for (uint64_t t = last_step + 1 - steps; t <= last_step; ++t)
    kept *= std::min(decay_, (1.0 + t) / (10.0 + t));

  // A step of SGD with the gradient (average − weights) moves all values in one pass, and leaves
  // exactly as it is whatever has never changed, such as a frozen layer's statistics.
  std::vector<UpdateItem> items;
  for (size_t i = 0; const NetParam& param : net_.params()) {
    const Tensor& average = values_.at(i++);
    if (average.empty() || !IsComputing(average.data_type())) continue;
    items.push_back({.value = average,
                     .gradient = param.value,
                     .rate = 1 - kept,
                     .decay = 1,
                     .gradient_scale = -1});
  }
  Update({.rule = UpdateRule::kSgd}, items, {}, {});
}

}  // namespace singa
