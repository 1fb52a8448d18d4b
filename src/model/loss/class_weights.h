#pragma once

#include <mutex>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// A loss's class_weight. Any number of threads may use it.
class ClassWeights {
 public:
  explicit ClassWeights(const LossConf& conf);

  const std::vector<double>& values() const { return values_; }
  /// The weights for `outputs` outputs, where a loss is computed. The first call for a place
  /// uploads them, and they stay there, for a recorded step to read.
  Tensor On(const std::shared_ptr<Device>& device, DataType type, size_t outputs) const;
  /// Multiplies `losses` [N], and `gradient` [N, ...] unless it is empty, by each sample's weight.
  /// `target` is labels or rows, as ConformTarget gives them; a row weighs its classes' mean.
  void Apply(const Tensor& target, size_t outputs, Tensor* losses, Tensor* gradient) const;

 private:
  std::vector<double> values_;
  mutable std::mutex mutex_;
  mutable std::vector<Tensor> placed_;
};

}  // namespace singa
