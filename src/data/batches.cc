#include "data/batches.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "model/loss/pixel_labels.h"
#include "singa-like/core/log.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

/// Whether the targets lie on the grid of the images, and so must move with them.
bool LieOnImages(const Tensor& targets, const Shape& image) {
  if (targets.nDim() < 3) return false;
  const Shape grid = SampleShape(image);
  const Shape own = {targets.shape(targets.nDim() - 2), targets.shape(targets.nDim() - 1)};
  Require(
      own == grid || !IsOfPixels(targets),
      "augment moves each mask with its image, so it needs masks of the images' size {}, got {}",
      grid, own);
  if (own != grid && targets.nDim() > 3 && Product(own) > 1) {
    Warn(
        fmt::format("augment moves the images but not their targets, whose size is {} and not {}; "
                    "if those are maps of the images, remove it",
                    ToString(own), ToString(grid)));
  }
  return own == grid;
}

}  // namespace

Batches::Batches(const Dataset& data, const ModelInfo& info, const Net& net,
                 const BatchOptions& options)
    : data_(data.For(net)),
      options_(options),
      group_(net.group() ? net.group() : Group::Alone()),
      augments_(Augments(options.augment, data_.sample_shape())),
      preprocess_(info.preprocessing(), net),
      device_(net.device()),
      targets_(ScaleTargets(data_.targets(), info)),
      moves_targets_(augments_ && LieOnImages(targets_, data_.sample_shape())) {
  Require(options.size > 0, "batch_size must be above 0");
  Require(!data_.ReadTargets(0, 1).empty(), "{}: there are no targets to train on", data.name());
  if (device_->is_host() || augments_ || targets_.empty()) return;
  // Half of the memory is left for the net.
  const Tensor samples = data_.source().tensor();
  if (!samples.empty() &&
      samples.MemSize() + targets_.MemSize() <= device_->available_bytes() / 2) {
    resident_ = samples.To(device_);
  }
}

size_t Batches::count() const { return ((data_.size() - 1) / options_.size) + 1; }

Rows Batches::WholeBatch(size_t index) const {
  const size_t begin = index * options_.size;
  return Rows(rows_).subspan(begin, std::min(options_.size, data_.size() - begin));
}

std::pair<size_t, size_t> Batches::OwnRange(size_t index) const {
  const Share share = group_->ShareOf(WholeBatch(index).size());
  return {index * options_.size + share.begin, index * options_.size + share.end};
}

void Batches::BeginEpoch(uint32_t epoch) {
  reader_.reset();
  epoch_ = epoch;
  rows_.resize(data_.size());
  std::iota(rows_.begin(), rows_.end(), 0);
  if (options_.shuffle) rows_ = Permutation(data_.size(), options_.seed, epoch);
  if (!targets_.empty())
    ordered_targets_ = GatherRows(targets_, Tensor::From({rows_.size()}, rows_));
  for (int32_t& row : rows_) row = data_.rows()[row];
  if (resident_.empty()) {
    const bool ahead = data_.source().slow() || !device_->is_host();
    reader_.emplace(count(), ahead ? ThreadsOrCores(options_.threads) : 1,
                    [this](size_t index) { return ReadOnHost(index); });
  } else {
    resident_rows_ = Tensor::From({rows_.size()}, rows_, device_);
    ordered_targets_.ToDevice(device_);
  }
}

Batch Batches::ReadOnHost(size_t index) const {
  const SampleSource& source = data_.source();
  const auto [begin, end] = OwnRange(index);
  Rows rows = Rows(rows_).subspan(begin, end - begin);
  std::vector<int32_t> held;
  if (source.holders() == group_.get()) {
    std::ranges::copy_if(WholeBatch(index), std::back_inserter(held),
                         [&](int32_t row) { return source.HolderOf(row) == group_->rank(); });
    rows = held;
  }
  if (!augments_) return {source.Read(rows), source.ReadTargets(rows)};
  return {source.ReadAugmented(rows, augmentation()),
          source.ReadAugmentedTargets(rows, augmentation())};
}

Tensor Batches::OwnTargets(size_t index) const {
  const auto [begin, end] = OwnRange(index);
  Tensor targets = SliceRows(ordered_targets_, begin, end);
  if (!moves_targets_) return targets;
  return AugmentMaps(targets, Rows(rows_).subspan(begin, end - begin), augmentation());
}

// Shares follow one another, so the samples held are in the order of their receivers already. They
// arrive in the order of their senders.
Tensor Batches::Trade(size_t index, const Tensor& held) const {
  const Rows batch = WholeBatch(index);
  const auto holder = [&](size_t i) { return data_.source().HolderOf(batch[i]); };
  std::vector<size_t> to(group_->size());
  for (size_t receiver = 0; receiver < to.size(); ++receiver) {
    const Share theirs = group_->ShareOf(batch.size(), receiver);
    for (size_t i = theirs.begin; i < theirs.end; ++i)
      to[receiver] += holder(i) == group_->rank() ? 1 : 0;
  }
  const Share own = group_->ShareOf(batch.size());
  std::vector<size_t> from(group_->size());
  for (size_t i = own.begin; i < own.end; ++i) ++from[holder(i)];

  std::vector<size_t> next(from.size());
  std::exclusive_scan(from.begin(), from.end(), next.begin(), size_t{0});
  std::vector<int32_t> places(own.size());
  for (size_t i = 0; i < own.size(); ++i)
    places[i] = static_cast<int32_t>(next[holder(own.begin + i)]++);
  return GatherRows(group_->Exchange(held, to, from), Tensor::From({places.size()}, places));
}

Batch Batches::Get(uint32_t epoch, size_t index) {
  Require(index < count(), "there is no batch {}: an epoch has {}", index, count());
  if (epoch != epoch_) BeginEpoch(epoch);
  const auto [begin, end] = OwnRange(index);
  Batch batch = reader_ ? reader_->Get(index)
                        : Batch{{GatherRows(resident_, SliceRows(resident_rows_, begin, end))}, {}};
  if (data_.source().holders() == group_.get()) {
    batch.inputs[0] = Trade(index, batch.inputs[0]);
    if (targets_.empty()) batch.target = Trade(index, batch.target);
  }
  if (!targets_.empty()) batch.target = OwnTargets(index).To(device_);
  if (batch.inputs.size() == 1) batch.inputs[0] = preprocess_(batch.inputs[0]);
  return batch;
}

}  // namespace singa
