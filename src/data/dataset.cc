#include "data/dataset.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "data/array_file.h"
#include "io/inputs.h"
#include "singa-like/core/log.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

// The streams below it order the epochs.
constexpr uint32_t kSplitStream = std::numeric_limits<uint32_t>::max();

Tensor CheckedRows(const Tensor& array) {
  Require(array.nDim() > 0, "expected a row for each sample, but got {}",
          array.empty() ? "no tensor" : "a single number");
  Require(array.Size() > 0, "expected at least one sample with values, but the shape is {}",
          array.shape());
  // Rows are named by kInt indices.
  constexpr size_t kMaxRows = std::numeric_limits<int32_t>::max();
  Require(array.shape(0) <= kMaxRows, "there are {} samples, but the limit is {}", array.shape(0),
          kMaxRows);
  Tensor rows = Contiguous(array.device()->is_host() ? array : array.ToHost());
  RequireFiniteValues(rows);
  return rows;
}

Shape NaturalSampleShape(const Shape& stored, const std::string& name) {
  if (stored.empty()) return {1};
  if (stored.size() == 2) return {1, stored[0], stored[1]};
  constexpr size_t kMaxColours = 4;
  if (stored.size() != 3 || stored[2] > kMaxColours || stored[0] <= kMaxColours) return stored;
  Shape shape = {stored[2], stored[0], stored[1]};
  Warn(fmt::format(
      "{}: samples of shape {} are taken for images with their channels last, and become {}; set "
      "input_shape to confirm or change this",
      name, ToString(stored), ToString(shape)));
  return shape;
}

/// Each channel's mean of term(x − centre of the channel). A row has runs of `inner` values that
/// belong to one channel.
template <class T, class Term>
std::vector<double> ChannelMeans(const Tensor& samples, size_t inner,
                                 const std::vector<double>& centres, const Term& term) {
  const size_t rows = samples.shape(0);
  const size_t width = samples.Size() / rows;
  const auto channel = [&](size_t i) { return i / inner % centres.size(); };
  // A sum for each place in the row, so that the loop over it vectorises.
  std::vector<double> centre(width);
  std::vector<double> sums(width);
  for (size_t i = 0; i < width; ++i) centre[i] = centres[channel(i)];
  const T* row = samples.data<T>();
  for (size_t r = 0; r < rows; ++r, row += width) {
#pragma omp simd
    for (size_t i = 0; i < width; ++i) sums[i] += term(static_cast<double>(row[i]) - centre[i]);
  }
  std::vector<double> means(centres.size());
  for (size_t i = 0; i < width; ++i) means[channel(i)] += sums[i];
  const size_t count = samples.Size() / centres.size();
  for (double& mean : means) mean /= static_cast<double>(count);
  return means;
}

template <class T>
Preprocessing Standardization(const Tensor& samples) {
  const Shape sample = SampleShape(samples.shape());
  const size_t axis = ChannelAxis(sample);
  const size_t inner = RowMajorStrides(sample)[axis];
  // Sums start from a value of the channel, so a constant one gets exactly that, and variance 0.
  std::vector<double> means(sample[axis]);
  for (size_t c = 0; c < means.size(); ++c) means[c] = samples.data<T>()[c * inner];
  const auto offsets = ChannelMeans<T>(samples, inner, means, [](double x) { return x; });
  for (size_t c = 0; c < means.size(); ++c) means[c] += offsets[c];
  const auto variances = ChannelMeans<T>(samples, inner, means, [](double x) { return x * x; });

  Preprocessing fitted;
  for (size_t c = 0; c < means.size(); ++c) {
    Require(std::isfinite(variances[c]),
            "the values of channel or column {} are too large to normalise", c + 1);
    fitted.add_mean(means[c]);
    fitted.add_std(variances[c] > 0 ? std::sqrt(variances[c]) : 1);
  }
  return fitted;
}

}  // namespace

Dataset Dataset::Load(const std::string& path, const std::string& labels,
                      const Shape& sample_shape) {
  Dataset data;
  data.samples_name_ = path;
  data.targets_name_ = labels;
  data.SetSamples(ReadArray(path), sample_shape);
  if (!labels.empty()) data.SetTargets(ReadArray(labels));
  return data;
}

Dataset::Dataset(const Tensor& samples, const Tensor& targets, const Shape& sample_shape) {
  SetSamples(samples, sample_shape);
  if (!targets.empty()) SetTargets(targets);
}

void Dataset::SetSamples(const Tensor& samples, const Shape& sample_shape) {
  At(samples_name_, [&] {
    stored_ = CheckedRows(samples);
    const Shape shape = sample_shape.empty()
                            ? NaturalSampleShape(SampleShape(stored_.shape()), samples_name_)
                            : sample_shape;
    samples_ = Contiguous(FitSamples(stored_, shape));
  });
}

void Dataset::SetTargets(const Tensor& targets) {
  targets_ = At(targets_name_, [&] { return CheckedRows(targets); });
  Require(targets_.shape(0) == size(), "there are {} samples in {}, but {} labels in {}", size(),
          samples_name_, targets_.shape(0), targets_name_);
}

Dataset Dataset::For(const Net& net) const {
  Require(!targets_.empty(), "{}: there are no labels; name the file that holds them",
          samples_name_);
  Dataset data = *this;
  // From the stored shape, as Model::Predict does it.
  if (net.input_shape() != sample_shape()) data.SetSamples(stored_, net.input_shape());
  data.stored_ = data.samples_;
  data.targets_ = At(targets_name_, [&] { return FitTargets(targets_, net); });
  return data;
}

Dataset Dataset::First(size_t count) const {
  Require(count > 0, "limit must be above 0");
  Dataset data = *this;
  for (Tensor* rows : {&data.stored_, &data.samples_, &data.targets_}) {
    if (!rows->empty() && count < size()) *rows = SliceRows(*rows, 0, count).Clone();
  }
  return data;
}

std::pair<Dataset, Dataset> Dataset::Split(double fraction, uint64_t seed) const {
  Require(fraction > 0 && fraction < 1, "validation_fraction must be between 0 and 1, got {}",
          fraction);
  const auto share = static_cast<size_t>(std::llround(fraction * static_cast<double>(size())));
  Require(share > 0 && share < size(),
          "{}: a validation_fraction of {} leaves none of the {} samples for {}", samples_name_,
          fraction, size(), share == 0 ? "validation" : "training");

  const auto subset = [&](std::vector<int32_t> chosen) {
    std::sort(chosen.begin(), chosen.end());  // The file's order stays.
    const Tensor rows = Tensor::From({chosen.size()}, chosen);
    Dataset part = *this;
    part.stored_ = part.samples_ = GatherRows(samples_, rows);
    if (!targets_.empty()) part.targets_ = GatherRows(targets_, rows);
    return part;
  };
  const std::vector<int32_t> order = Permutation(size(), seed, kSplitStream);
  const auto cut = order.begin() + static_cast<ptrdiff_t>(share);
  return {subset({cut, order.end()}), subset({order.begin(), cut})};
}

Preprocessing Dataset::FitStandardization() const {
  return At(samples_name_, [&] {
    return Visit(samples_.data_type(), [&]<class T>(T) { return Standardization<T>(samples_); });
  });
}

}  // namespace singa
