#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

/// A batch of samples, each given by its inputs that are not 0. Their order is free, and the values
/// of an index that comes twice add up.
///
///     const SparseRows rows = {{{3}, {17, 0.5}}, {{8}}};    // Two samples.
///     net.TrainOnBatch(rows, targets);
///
/// It stands wherever a Net or a DiffDense takes a batch, and is never made dense. Only diff_dense
/// layers can read it, and they refuse an index outside their input.
class SparseRows {
 public:
  SparseRows() = default;
  SparseRows(std::initializer_list<std::vector<Feature>> rows);

  /// Appends a sample, unless it has a negative index.
  void AddRow(std::span<const Feature> features);
  void AddRow(std::initializer_list<Feature> features) { AddRow(std::span(features)); }
  void Clear();

  /// The number of samples.
  size_t size() const { return ends_.size(); }
  std::span<const Feature> row(size_t i) const;

  /// The rows packed into a host tensor of kFeature, whose first axis is the batch. Each row takes
  /// the room of the longest. Keep the tensor to pack only once: SliceRows and GatherRows cut
  /// batches from it.
  operator Tensor() const;  // NOLINT(*-explicit-*)

 private:
  std::vector<Feature> features_;
  std::vector<size_t> ends_;
};

}  // namespace singa
