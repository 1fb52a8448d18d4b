#include "data/batches.h"

#include <algorithm>
#include <numeric>

#include "data/augment.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

Batches::Batches(const Dataset& data, const ModelInfo& info, const Net& net,
                 const BatchOptions& options)
    : data_(data.For(net)),
      options_(options),
      augments_(Augments(options.augment, data_.sample_shape())),
      preprocess_(info.preprocessing(), net),
      device_(net.device()),
      targets_(ScaleTargets(data_.targets(), info)) {
  Require(options.size > 0, "batch_size must be above 0");
  Require(!targets_.empty(), "{}: there are no targets to train on", data.name());
  if (device_->is_host() || augments_) return;
  // Half of the memory is left for the net.
  const Tensor samples = data_.source().tensor();
  if (!samples.empty() &&
      samples.MemSize() + targets_.MemSize() <= device_->available_bytes() / 2) {
    resident_ = samples.To(device_);
  }
}

size_t Batches::count() const { return ((data_.size() - 1) / options_.size) + 1; }

std::pair<size_t, size_t> Batches::Range(size_t index) const {
  const size_t begin = index * options_.size;
  return {begin, begin + std::min(options_.size, data_.size() - begin)};
}

void Batches::BeginEpoch(uint32_t epoch) {
  reader_.reset();
  epoch_ = epoch;
  rows_.resize(data_.size());
  std::iota(rows_.begin(), rows_.end(), 0);
  if (options_.shuffle) rows_ = Permutation(data_.size(), options_.seed, epoch);
  ordered_targets_ = GatherRows(targets_, Tensor::From({rows_.size()}, rows_));
  for (int32_t& row : rows_) row = data_.rows()[row];
  if (resident_.empty()) {
    reader_.emplace(count(), data_.source().slow() || !device_->is_host(),
                    [this](size_t index) { return ReadOnHost(index); });
  } else {
    resident_rows_ = Tensor::From({rows_.size()}, rows_, device_);
    ordered_targets_.ToDevice(device_);
  }
}

std::vector<Tensor> Batches::ReadOnHost(size_t index) const {
  const auto [begin, end] = Range(index);
  const Rows rows = Rows(rows_).subspan(begin, end - begin);
  return augments_ ? data_.source().ReadAugmented(
                         rows, {options_.augment, options_.seed, epoch_.value_or(0)})
                   : data_.source().Read(rows);
}

Batch Batches::Get(uint32_t epoch, size_t index) {
  Require(index < count(), "there is no batch {}: an epoch has {}", index, count());
  if (epoch != epoch_) BeginEpoch(epoch);
  const auto [begin, end] = Range(index);
  Batch batch = {reader_
                     ? reader_->Get(index)
                     : std::vector{GatherRows(resident_, SliceRows(resident_rows_, begin, end))},
                 SliceRows(ordered_targets_, begin, end).To(device_)};
  if (batch.inputs.size() == 1) batch.inputs[0] = preprocess_(batch.inputs[0]);
  return batch;
}

}  // namespace singa
