#include "data/batches.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "data/colour_jitter.h"
#include "data/mixing.h"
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

/// The set's weights with a mean of 1, so that their scale does not change the learning rate.
Tensor NormalizedWeights(const Dataset& data, DataType type) {
  if (data.weights().empty()) return {};
  const double largest = Max(data.weights()).Item();
  Require(largest > 0, "{}: the weights of all the training samples are zero", data.name());
  const Tensor bounded = data.weights() / largest;  // Their own sum may overflow.
  return (bounded * (static_cast<double>(data.size()) / Sum(bounded))).AsType(type);
}

}  // namespace

SampleChanges ChangesFor(const AugmentConf& conf, const Dataset& data, const ModelInfo& info,
                         const Net& net) {
  return {Augments(conf, data.sample_shape()), JittersColours(conf, data.sample_shape()),
          Mixes(conf, data, info, net)};
}

Batches::Batches(const Dataset& data, const ModelInfo& info, const Net& net,
                 const BatchOptions& options)
    : net_(net),
      data_(data.For(net)),
      options_(options),
      group_(net.group() ? net.group() : Group::Alone()),
      changes_(ChangesFor(options.augment, data_, info, net)),
      bgr_(PixelFormat::Of(info.image()).bgr),
      preprocess_(info.preprocessing(), net),
      device_(net.device()),
      targets_(ScaleTargets(data_.targets(), info)),
      weights_(NormalizedWeights(data_, net.data_type())),
      moves_targets_(changes_.moves && LieOnImages(targets_, data_.sample_shape())) {
  Require(options.size > 0, "batch_size must be above 0");
  Require(!data_.ReadTargets(0, 1).empty(), "{}: there are no targets to train on", data.name());
  if (device_->is_host() || changes_.moves || changes_.jitters || targets_.empty()) return;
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
  const Tensor order = Tensor::From({rows_.size()}, rows_);
  if (!targets_.empty()) ordered_targets_ = GatherRows(targets_, order);
  if (!weights_.empty()) ordered_weights_ = GatherRows(weights_, order).To(device_);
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
  return ReadRows(rows);
}

Batch Batches::ReadRows(Rows rows) const {
  const SampleSource& source = data_.source();
  Batch batch = changes_.moves ? Batch{source.ReadAugmented(rows, augmentation()),
                                       source.ReadAugmentedTargets(rows, augmentation())}
                               : Batch{source.Read(rows), source.ReadTargets(rows)};
  if (changes_.jitters)
    batch.inputs[0] = JitterColours(batch.inputs[0], rows, augmentation(), bgr_);
  return batch;
}

Batch Batches::Complete(Batch batch, size_t begin, size_t end) const {
  if (!targets_.empty()) {
    batch.target = SliceRows(ordered_targets_, begin, end);
    if (moves_targets_) {
      batch.target =
          AugmentMaps(batch.target, Rows(rows_).subspan(begin, end - begin), augmentation());
    }
    batch.target = batch.target.To(device_);
  }
  if (!weights_.empty()) batch.weights = SliceRows(ordered_weights_, begin, end);
  if (batch.inputs.size() == 1) batch.inputs[0] = preprocess_(batch.inputs[0]);
  return batch;
}

// In a group that sample is another process's, and reading it again is cheaper than sending it.
Batch Batches::SampleBefore(size_t index, const Batch& own) const {
  const size_t size = WholeBatch(index).size();
  if (group_->size() > 1) {
    const size_t place = index * options_.size + (group_->ShareOf(size).begin + size - 1) % size;
    return Complete(ReadRows(Rows(rows_).subspan(place, 1)), place, place + 1);
  }
  const auto last = [&](const Tensor& x) { return x.empty() ? x : SliceRows(x, size - 1, size); };
  Batch sample = {{}, last(own.target), last(own.weights)};
  std::ranges::transform(own.inputs, std::back_inserter(sample.inputs), last);
  return sample;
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
  batch = Complete(std::move(batch), begin, end);
  if (!changes_.mixes) return batch;
  return Mix(batch, SampleBefore(index, batch), net_, augmentation(), index);
}

}  // namespace singa
