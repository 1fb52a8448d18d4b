#pragma once

#include <cstdint>
#include <memory>

#include "data/dataset.h"
#include "io/inputs.h"

namespace singa {

struct BatchOptions {
  size_t size = 128;
  bool shuffle = true;
  uint64_t seed = 0;
};

struct Batch {
  Tensor x;  ///< Preprocessed.
  Tensor target;
};

/// A Dataset in batches on a net's device. A batch depends only on the seed, the epoch and its
/// index, so a run can resume anywhere. A set that fits is kept whole on the device.
class Batches {
 public:
  Batches(const Dataset& data, const Preprocessing& preprocessing, const Net& net,
          const BatchOptions& options);

  /// The batches of an epoch. The last may be short.
  size_t count() const;
  /// Both are counted from 0. It does not wait for the device.
  Batch Get(uint32_t epoch, size_t index);

 private:
  BatchOptions options_;
  Preprocessor preprocess_;
  std::shared_ptr<Device> device_;
  Tensor samples_;
  Tensor targets_;
  Tensor order_;  // Of order_epoch_, where the samples are.
  uint32_t order_epoch_ = 0;
};

}  // namespace singa
