#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// Samples and their targets, on the host, in the type and units that they were stored in. There is
/// at least one, and all values are finite. Copies share the memory. Errors name the file, and the
/// row counted from 1.
///
///     Dataset all = Dataset::Load(path, labels);     // sample_shape() can now shape a net
///     auto [train, validation] = all.For(net).Split(0.1, seed);
///     Batches batches(train, train.FitStandardization(), net, {.size = 128});
class Dataset {
 public:
  /// Without `labels` there are no targets. With no `sample_shape` the samples keep theirs, but
  /// that an image [H, W] becomes [1, H, W], and one that is plainly [H, W, C] becomes [C, H, W].
  static Dataset Load(const std::string& path, const std::string& labels = "",
                      const Shape& sample_shape = {});
  /// The same from memory. `targets` may be empty.
  Dataset(const Tensor& samples, const Tensor& targets, const Shape& sample_shape = {});

  size_t size() const { return samples_.shape(0); }
  Shape sample_shape() const { return SampleShape(samples_.shape()); }
  const Tensor& samples() const { return samples_; }
  const Tensor& targets() const { return targets_; }

  /// This set as a compiled net takes it: samples in its input's shape, and targets, which it must
  /// have, as labels in range or as rows like its output. Call it before Split, while rows still
  /// have their numbers in the file.
  Dataset For(const Net& net) const;

  /// The first `count` samples, or all if there are fewer.
  Dataset First(size_t count) const;

  /// The rest, and a share of the samples that the seed chooses. Neither may come out empty.
  std::pair<Dataset, Dataset> Split(double fraction, uint64_t seed) const;

  /// The mean and the standard deviation of each channel or column. A constant one's is 1.
  Preprocessing FitStandardization() const;

 private:
  Dataset() = default;
  void SetSamples(const Tensor& samples, const Shape& sample_shape);
  void SetTargets(const Tensor& targets);

  Tensor stored_;  // samples_ in the shape that they came in.
  Tensor samples_;
  Tensor targets_;
  // For messages.
  std::string samples_name_ = "the samples";
  std::string targets_name_ = "the targets";
};

}  // namespace singa
