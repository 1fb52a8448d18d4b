#include "data/libsvm/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "model/settings.h"
#include "singa-like/core/sparse_rows.h"
#include "singa-like/model/layer/diff_dense.h"

namespace singa {
namespace {

/// The one input of a job that names none.
InputConf ImpliedLibsvmInput(const LibsvmRows& rows, const LibsvmConf& conf) {
  Require(conf.range_size() <= 1,
          "there are {} libsvm ranges, but the net has one input; give the job an input "
          "{{ name: ... shape: ... }} for each",
          conf.range_size());
  InputConf input;
  if (conf.range_size() == 1) {
    input.add_shape(conf.range(0).last() - conf.range(0).first() + 1);
    return input;
  }
  const auto largest = std::ranges::max_element(rows.indices);
  Require(largest != rows.indices.end(), "no row has a feature; expected index:value after labels");
  const uint64_t width = uint64_t{std::max(*largest, conf.index_base())} + 1 - conf.index_base();
  Require(width <= kMaxImpliedWidth,
          "line {}: the index {} needs a very wide input, over the limit of {} for one that is not "
          "stated; if it is right, set input_shape: {}",
          rows.LineOfFeature(largest - rows.indices.begin()), *largest, kMaxImpliedWidth, width);
  input.add_shape(width);
  return input;
}

bool TakesSparseRows(const Net& net, const NetConf& conf, const std::string& input) {
  return std::ranges::all_of(conf.layer(), [&](const LayerConf& layer) {
    // A first layer that names no input reads the only one.
    if (&layer != &conf.layer(0) || !layer.input().empty()) {
      if (std::ranges::count(layer.input(), input) == 0) return true;
    }
    // max_gain measures dense inputs.
    return dynamic_cast<const DiffDense*>(&net.layer(layer.name())) != nullptr &&
           std::ranges::none_of(conf.layer(), [&](const LayerConf& other) {
             return other.has_max_gain() && (&other == &layer || other.name() == layer.share());
           });
  });
}

}  // namespace

std::vector<InputConf> InputConfs(const Net& net) {
  const NetConf conf = net.conf();
  return {conf.input().begin(), conf.input().end()};
}

LibsvmSource::LibsvmSource(std::shared_ptr<const LibsvmRows> rows, const LibsvmConf& conf,
                           const std::vector<InputConf>& inputs)
    : rows_(std::move(rows)), conf_(conf) {
  Require(conf.index_base() <= 1, "index_base is 0 or 1, not {}", conf.index_base());
  for (const LibsvmConf::Range& range : conf.range()) {
    Require(range.has_first() && range.has_last(), "a libsvm range needs both first and last");
    Require(conf.index_base() <= range.first() && range.first() <= range.last() &&
                range.last() <= INT32_MAX,
            "a libsvm range needs {} <= first <= last <= {}, got first {} and last {}",
            conf.index_base(), INT32_MAX, range.first(), range.last());
  }
  PlaceInputs(inputs.empty() ? std::vector{ImpliedLibsvmInput(*rows_, conf)} : inputs);
}

void LibsvmSource::PlaceInputs(const std::vector<InputConf>& inputs) {
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(), [](const auto& input) { return input.name(); });
  for (const LibsvmConf::Range& range : conf_.range()) {
    Require(range.has_input() || inputs.size() == 1, "a libsvm range needs its input: {}",
            fmt::to_string(fmt::join(names, " or ")));
    Require(!range.has_input() || std::ranges::count(names, range.input()) > 0,
            "a libsvm range feeds the unknown input \"{}\"; {}", range.input(),
            Suggest(range.input(), names));
  }
  feeds_.clear();
  uint64_t next = conf_.index_base();
  for (const InputConf& input : inputs) {
    const Shape shape(input.shape().begin(), input.shape().end());
    feeds_.push_back(conf_.range().empty() ? Feed{input.name(), shape, next, Product(shape)}
                                           : FeedByRange(input));
    next += feeds_.back().width;
  }
  RequirePlaces();
}

LibsvmSource::Feed LibsvmSource::FeedByRange(const InputConf& input) const {
  const auto feeds_it = [&](const LibsvmConf::Range& range) {
    return !range.has_input() || range.input() == input.name();
  };
  const auto count = std::ranges::count_if(conf_.range(), feeds_it);
  Require(count == 1, "the input \"{}\" has {} libsvm ranges; give each input one", input.name(),
          count);
  const LibsvmConf::Range& range = *std::ranges::find_if(conf_.range(), feeds_it);
  const Shape shape(input.shape().begin(), input.shape().end());
  const uint64_t width = range.last() - range.first() + 1;
  Require(width == Product(shape),
          "the libsvm range {} to {} has {} columns, but the input \"{}\" has {} values",
          range.first(), range.last(), width, input.name(), Product(shape));
  return {input.name(), shape, range.first(), width};
}

void LibsvmSource::RequirePlaces() const {
  const uint32_t base = conf_.index_base();
  const uint64_t end = conf_.range().empty() ? feeds_.back().first + feeds_.back().width  //
                                             : UINT64_MAX;
  const std::vector<uint32_t>& indices = rows_->indices;
  // A wrong base explains an index that is too large as well, so it comes first.
  if (const auto zero = std::ranges::find(indices, 0); base > 0 && zero != indices.end()) {
    Reject(
        "line {}: there is an index 0, but indices count from 1; for a file that counts from 0, "
        "train with data {{ libsvm {{ index_base: 0 }} }}",
        rows_->LineOfFeature(zero - indices.begin()));
  }
  const auto beyond = std::ranges::find_if(indices, [&](uint32_t index) { return index >= end; });
  if (beyond == indices.end()) return;
  Reject(
      "line {}: the index {} is beyond the net's input, which takes {} to {}; train with {} {} "
      "values, or leave columns out with a libsvm range",
      rows_->LineOfFeature(beyond - indices.begin()), *beyond, base, end - 1,
      feeds_.size() == 1 ? "an input_shape of" : "inputs that add up to",
      uint64_t{std::ranges::max(indices)} + 1 - base);
}

void LibsvmSource::RequireFloat32() const {
  const std::vector<double>& values = rows_->values;
  const auto huge = std::ranges::find_if(
      values, [](double value) { return std::abs(value) > std::numeric_limits<float>::max(); });
  if (huge == values.end()) return;
  Reject("line {}: the value {} is too large for float32; scale the values down",
         rows_->LineOfFeature(huge - values.begin()), *huge);
}

Shape LibsvmSource::sample_shape() const {
  if (feeds_.size() == 1) return feeds_[0].shape;
  size_t width = 0;
  for (const Feed& feed : feeds_) width += feed.width;
  return {width};
}

std::shared_ptr<const SampleSource> LibsvmSource::For(const Net& net) const {
  if (net.data_type() == kFloat32) RequireFloat32();
  auto source = std::make_shared<LibsvmSource>(*this);
  source->PlaceInputs(InputConfs(net));
  const NetConf conf = net.conf();
  for (Feed& feed : source->feeds_) feed.sparse = TakesSparseRows(net, conf, feed.input);
  source->by_input_ = true;
  source->type_ = net.data_type();
  return source;
}

template <class Take>
void LibsvmSource::ForEachFeature(size_t row, const Feed& feed, const Take& take) const {
  const uint32_t* all = rows_->indices.data();
  const uint32_t* end = all + rows_->starts[row + 1];
  for (const uint32_t* index = std::lower_bound(all + rows_->starts[row], end, feed.first);
       index != end && feed.Takes(*index); ++index) {
    take(static_cast<int32_t>(*index - feed.first), rows_->value(index - all));
  }
}

Tensor LibsvmSource::ReadSparse(Rows rows, const Feed& feed) const {
  SparseRows batch;
  std::vector<Feature> features;
  for (const int32_t row : rows) {
    features.clear();
    ForEachFeature(row, feed, [&](int32_t i, double value) { features.push_back({i, value}); });
    batch.AddRow(features);
  }
  return batch;
}

Tensor LibsvmSource::ReadDense(Rows rows, std::span<const Feed> feeds, const Shape& sample) const {
  Tensor batch(WithBatch(rows.size(), sample), type_);
  VisitFloating(type_, [&]<class T>(T) {
    T* out = batch.mutable_data<T>();
    for (const int32_t row : rows) {
      for (const Feed& feed : feeds) {
        ForEachFeature(row, feed, [&](int32_t i, double value) { out[i] = static_cast<T>(value); });
        out += feed.width;
      }
    }
  });
  return batch;
}

std::vector<Tensor> LibsvmSource::Read(Rows rows) const {
  if (!by_input_) return {ReadDense(rows, feeds_, sample_shape())};
  std::vector<Tensor> batches;
  batches.reserve(feeds_.size());
  for (const Feed& feed : feeds_) {
    batches.push_back(feed.sparse ? ReadSparse(rows, feed)
                                  : ReadDense(rows, {&feed, 1}, feed.shape));
  }
  return batches;
}

uint32_t LibsvmSource::Checksum() const {
  uint32_t checksum = 0;
  const auto add = [&](const auto& values) { checksum = ExtendChecksum(checksum, values); };
  add(rows_->starts);
  add(rows_->indices);
  add(rows_->values);
  for (const Feed& feed : feeds_) add(std::vector{feed.first, feed.width});
  return checksum;
}

std::vector<std::string> LibsvmSource::Describe() const {
  const size_t values = rows_->indices.size();
  std::vector<std::string> lines = {
      fmt::format("{} LIBSVM rows with {:.1f} values on average, not normalised", size(),
                  static_cast<double>(values) / static_cast<double>(size()))};
  for (const Feed& feed : feeds_) {
    lines.push_back(fmt::format("columns {} to {} feed the input \"{}\"", feed.first,
                                feed.first + feed.width - 1, feed.input));
  }
  const auto left_out = std::ranges::count_if(rows_->indices, [&](uint32_t index) {
    return std::ranges::none_of(feeds_, [&](const Feed& feed) { return feed.Takes(index); });
  });
  if (left_out > 0) {
    lines.push_back(fmt::format("{} of {} values are in no range, and left out", left_out, values));
  }
  return lines;
}

}  // namespace singa
