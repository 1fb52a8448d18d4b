#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "data/sample_source.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// Some rows of a SampleSource, at least one, and their targets in the user's units. Copies and
/// subsets share the samples. Errors name the file, and the row counted from 1.
class Dataset {
 public:
  /// All of `source`. `targets` are kInt labels [N], or values, or empty. The names are for
  /// messages.
  Dataset(std::shared_ptr<const SampleSource> source, const Tensor& targets, std::string name,
          std::string targets_name = "");
  /// From an array [N, ...] whose values are finite. With no `sample_shape` the samples keep
  /// theirs, but that an image [H, W] becomes [1, H, W], and one that is plainly [H, W, C] becomes
  /// [C, H, W].
  Dataset(const Tensor& samples, const Tensor& targets, const Shape& sample_shape = {},
          const std::string& name = "the samples", const std::string& targets_name = "the targets");
  /// The same from IDX or .npy files. Without `labels` there are no targets.
  static Dataset Load(const std::string& path, const std::string& labels = "",
                      const Shape& sample_shape = {});

  size_t size() const { return rows_->size(); }
  Shape sample_shape() const { return source_->sample_shape(); }
  const std::string& name() const { return name_; }
  const SampleSource& source() const { return *source_; }
  /// Each sample's place in the source.
  Rows rows() const { return *rows_; }
  /// One for each sample of this set. Empty where there are none, or where the source reads them.
  const Tensor& targets() const { return targets_; }
  /// Those of the samples [begin, end), wherever they come from.
  Tensor ReadTargets(size_t begin, size_t end) const;
  /// How much each sample counts, as float64 [size], or empty where all count the same.
  const Tensor& weights() const { return weights_; }
  Tensor ReadWeights(size_t begin, size_t end) const {
    return weights_.empty() ? weights_ : SliceRows(weights_, begin, end);
  }
  /// This set with such weights. They are 0 or more, and not all 0.
  Dataset WithWeights(const Tensor& weights) const;
  /// Samples [begin, end) of this set, as SampleSource::Read gives them.
  std::vector<Tensor> Read(size_t begin, size_t end) const;
  /// Calls use(Read(begin, end), begin, end) for parts of bounded size, in order.
  void ForEachPart(
      const std::function<void(const std::vector<Tensor>&, size_t, size_t)>& use) const;

  /// This set as a compiled net takes it: samples in its input's shape, and any targets as labels
  /// in range or as rows like its output. Call it before Subset, while rows have their file's
  /// numbers.
  Dataset For(const Net& net) const;
  /// The samples at these positions of this set.
  Dataset Subset(Rows positions) const;
  /// The positions that fall to this process, where a group works through the set: those that it
  /// holds, or else an equal part.
  std::vector<int32_t> OwnPositions(Group& group) const;
  /// The first `count` samples, or all if there are fewer.
  Dataset First(size_t count) const;
  /// At most `count` samples, evenly spread.
  Dataset Spread(size_t count) const;

  /// The mean and the standard deviation of each channel or column. A constant one gets
  /// kDeviationOfConstant, and a warning. Images in files are judged by 10,000 of them, by all
  /// their holders together.
  Preprocessing FitStandardization() const;
  /// Of the source, the rows, the targets and the weights.
  uint32_t Checksum() const;

 private:
  std::shared_ptr<const SampleSource> source_;
  std::shared_ptr<const std::vector<int32_t>> rows_;
  Tensor targets_, weights_;
  std::string name_, targets_name_;
};

}  // namespace singa
