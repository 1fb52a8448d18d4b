#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "data/augment.h"
#include "data/batch.h"
#include "data/dataset.h"
#include "data/run_ahead.h"
#include "io/inputs.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

struct BatchOptions {
  size_t size = 128;
  bool shuffle = true;
  uint64_t seed = 0;
  AugmentConf augment = {};
  /// Those that may read ahead; 0 for the cores allowed.
  size_t threads = 0;
};

/// Which kinds of change an AugmentConf makes.
struct SampleChanges {
  bool moves, jitters, mixes;
};
/// It rejects settings that are wrong, or do not suit `data`, which has been through Dataset::For.
SampleChanges ChangesFor(const AugmentConf& conf, const Dataset& data, const ModelInfo& info,
                         const Net& net);

/// A Dataset in batches on a net's device. A batch depends only on the seed, the epoch and its
/// index, so a run can resume anywhere. A GPU keeps a set that fits, and slow reading runs ahead.
///
/// Where the net is in a group, a batch is this process's share of it. Samples that are dealt out
/// are read by their holders and sent, so Get is collective.
class Batches {
 public:
  /// The net must outlive it.
  Batches(const Dataset& data, const ModelInfo& info, const Net& net, const BatchOptions& options);

  /// The batches of an epoch. The last may be short.
  size_t count() const;
  /// Both are counted from 0. It does not wait for the device.
  Batch Get(uint32_t epoch, size_t index);

 private:
  void BeginEpoch(uint32_t epoch);
  /// A batch's rows in the source, and where this process's stand in the epoch.
  Rows WholeBatch(size_t index) const;
  std::pair<size_t, size_t> OwnRange(size_t index) const;
  /// This process's samples of a batch, or where they are dealt out those that it holds. It
  /// has their targets if the source reads those.
  Batch ReadOnHost(size_t index) const;
  Batch ReadRows(Rows rows) const;
  /// Preprocesses the epoch's samples [begin, end), and adds their weights and, if the Dataset has
  /// them, their targets.
  Batch Complete(Batch batch, size_t begin, size_t end) const;
  /// The sample before those of this process in a batch, which is taken as a ring.
  Batch SampleBefore(size_t index, const Batch& own) const;
  Augmentation augmentation() const {
    return {options_.augment, options_.seed, epoch_.value_or(0)};
  }
  /// Its own samples, in return for those that it holds.
  Tensor Trade(size_t index, const Tensor& held) const;

  const Net& net_;
  Dataset data_;
  BatchOptions options_;
  std::shared_ptr<Group> group_;
  SampleChanges changes_;
  bool bgr_;
  Preprocessor preprocess_;
  std::shared_ptr<Device> device_;
  Tensor targets_, weights_;
  bool moves_targets_;
  Tensor resident_;  // The source's samples, if the GPU has them.

  // In the epoch's order. The tensors are where the samples are.
  std::optional<uint32_t> epoch_;
  std::vector<int32_t> rows_;
  Tensor resident_rows_, ordered_targets_, ordered_weights_;
  std::optional<RunAhead<Batch>> reader_;  // Last: its threads use the rest.
};

}  // namespace singa
