#include "data/dataset.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/array/file.h"
#include "data/array/source.h"
#include "data/host_memory.h"
#include "data/run_ahead.h"
#include "data/sample_limit.h"
#include "io/inputs.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

Tensor CheckedRows(const Tensor& array) {
  Require(array.nDim() > 0, "expected a row for each sample, but got {}",
          array.empty() ? "no tensor" : "a single number");
  Require(array.Size() > 0, "expected at least one sample with values, but the shape is {}",
          array.shape());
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

std::shared_ptr<const SampleSource> CheckedSamples(const Tensor& samples, const Shape& shape,
                                                   const std::string& name) {
  return At(name, [&] {
    const Tensor stored = CheckedRows(samples);
    return SamplesOf(stored,
                     shape.empty() ? NaturalSampleShape(SampleShape(stored.shape()), name) : shape);
  });
}

std::vector<int32_t> FirstRows(size_t count) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace

Dataset::Dataset(std::shared_ptr<const SampleSource> source, const Tensor& targets,
                 std::string name, std::string targets_name)
    : source_(std::move(source)),
      name_(std::move(name)),
      targets_name_(targets_name.empty() ? name_ : std::move(targets_name)) {
  Require(source_->size() > 0, "{}: there are no samples", name_);
  At(name_, [&] {
    RequireSampleCount(source_->size());
    RequireHostMemory(static_cast<double>(source_->size() * sizeof(int32_t)),
                      "the order of its samples", "use a part of them, or allow more memory");
  });
  rows_ = std::make_shared<std::vector<int32_t>>(FirstRows(source_->size()));
  if (targets.empty()) return;
  targets_ = At(targets_name_, [&] { return CheckedRows(targets); });
  Require(targets_.shape(0) == size(), "there are {} samples in {}, but {} labels in {}", size(),
          name_, targets_.shape(0), targets_name_);
}

Dataset::Dataset(const Tensor& samples, const Tensor& targets, const Shape& sample_shape,
                 const std::string& name, const std::string& targets_name)
    : Dataset(CheckedSamples(samples, sample_shape, name), targets, name, targets_name) {}

Dataset Dataset::Load(const std::string& path, const std::string& labels,
                      const Shape& sample_shape) {
  auto samples = CheckedSamples(ReadArray(path), sample_shape, path);
  return {std::move(samples), labels.empty() ? Tensor() : ReadArray(labels), path, labels};
}

std::vector<Tensor> Dataset::Read(size_t begin, size_t end) const {
  return source_->Read(rows().subspan(begin, end - begin));
}

Tensor Dataset::ReadTargets(size_t begin, size_t end) const {
  return targets_.empty() ? source_->ReadTargets(rows().subspan(begin, end - begin))
                          : SliceRows(targets_, begin, end);
}

void Dataset::ForEachPart(
    const std::function<void(const std::vector<Tensor>&, size_t, size_t)>& use) const {
  // A power of two, as a Model's own parts are, so that the two cut alike.
  const size_t part =
      std::bit_floor(std::clamp<size_t>((size_t{1} << 23U) / Product(sample_shape()), 1, 4096));
  const auto end = [&](size_t i) { return std::min(size(), (i + 1) * part); };
  const size_t count = ((size() - 1) / part) + 1;
  RunAhead<std::vector<Tensor>> parts(count, source_->slow() ? source_->threads() : 1,
                                      [&](size_t i) { return Read(i * part, end(i)); });
  for (size_t i = 0; i < count; ++i) use(parts.Get(i), i * part, end(i));
}

Dataset Dataset::For(const Net& net) const {
  Dataset data = *this;
  if (auto fitted = At(name_, [&] { return source_->For(net); })) data.source_ = std::move(fitted);
  if (!targets_.empty())
    data.targets_ = At(targets_name_, [&] { return FitTargets(targets_, net); });
  return data;
}

Dataset Dataset::WithWeights(const Tensor& weights) const {
  Require(weights.nDim() > 0 && weights.shape(0) == size() && weights.Size() == size(),
          "{}: expected one weight for each of the {} samples, but their shape is {}", name_,
          size(), weights.shape());
  const std::vector<double> values = weights.ToVector<double>();
  for (size_t i = 0; i < values.size(); ++i) {
    Require(std::isfinite(values[i]) && values[i] >= 0,
            "{}: row {}: a weight must be 0 or more, got {}", name_, source_->NumberOf(rows()[i]),
            values[i]);
  }
  Require(std::ranges::max(values) > 0, "{}: all the weights are zero", name_);
  Dataset data = *this;
  data.weights_ = Tensor::From({values.size()}, values);
  return data;
}

Dataset Dataset::Subset(Rows positions) const {
  Require(!positions.empty(), "{}: a subset needs at least one sample", name_);
  Dataset part = *this;
  std::vector<int32_t> chosen(positions.begin(), positions.end());
  for (Tensor* values : {&part.targets_, &part.weights_}) {
    if (!values->empty()) *values = GatherRows(*values, Tensor::From({chosen.size()}, chosen));
  }
  for (int32_t& row : chosen) row = rows_->at(row);
  part.rows_ = std::make_shared<std::vector<int32_t>>(std::move(chosen));
  return part;
}

std::vector<int32_t> Dataset::OwnPositions(Group& group) const {
  const Share share = group.ShareOf(size());
  std::vector<int32_t> positions = FirstRows(size());
  std::erase_if(positions, [&](size_t i) {
    return source_->holders() == &group ? source_->HolderOf(rows()[i]) != group.rank()
                                        : i < share.begin || i >= share.end;
  });
  return positions;
}

Dataset Dataset::First(size_t count) const { return Subset(FirstRows(std::min(count, size()))); }

Dataset Dataset::Spread(size_t count) const {
  std::vector<int32_t> positions = FirstRows(std::min(count, size()));
  for (int32_t& i : positions) i = static_cast<int32_t>(i * size() / positions.size());
  return Subset(positions);
}

uint32_t Dataset::Checksum() const {
  const uint32_t of_rows = ExtendChecksum(source_->Checksum(), Tensor::From({size()}, *rows_));
  return ExtendChecksum(ExtendChecksum(of_rows, targets_), weights_);
}

}  // namespace singa
