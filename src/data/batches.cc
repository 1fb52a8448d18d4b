#include "data/batches.h"

#include <algorithm>

#include "singa-like/core/random.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

Batches::Batches(const Dataset& data, const Preprocessing& preprocessing, const Net& net,
                 const BatchOptions& options)
    : options_(options), preprocess_(preprocessing, net), device_(net.device()) {
  Require(options.size > 0, "batch_size must be above 0");
  const Dataset fitted = data.For(net);
  samples_ = fitted.samples();
  targets_ = fitted.targets();
  // Half of the memory is left for the net.
  if (!device_->is_host() &&
      samples_.MemSize() + targets_.MemSize() <= device_->available_bytes() / 2) {
    samples_.ToDevice(device_);
    targets_.ToDevice(device_);
  }
}

size_t Batches::count() const { return ((samples_.shape(0) - 1) / options_.size) + 1; }

Batch Batches::Get(uint32_t epoch, size_t index) {
  Require(index < count(), "there is no batch {}: an epoch has {}", index, count());
  const size_t samples = samples_.shape(0);
  if (options_.shuffle && (order_.empty() || epoch != order_epoch_)) {
    order_ = Tensor::From({samples}, Permutation(samples, options_.seed, epoch), samples_.device());
    order_epoch_ = epoch;
  }
  const size_t begin = index * options_.size;
  const size_t end = begin + std::min(options_.size, samples - begin);
  const auto take = [&](const Tensor& all) {
    return options_.shuffle ? GatherRows(all, SliceRows(order_, begin, end))
                            : SliceRows(all, begin, end);
  };
  return {preprocess_(take(samples_)), take(targets_).To(device_)};
}

}  // namespace singa
