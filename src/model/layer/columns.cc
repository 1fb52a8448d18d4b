#include "singa-like/model/layer/columns.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/settings.h"
#include "singa-like/core/autograd.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

constexpr double kEvenBinsReach = 3;
constexpr size_t kMostBins = 1024;
/// float32 holds no larger id exactly.
constexpr size_t kMostColumnIds = size_t{1} << 24U;

/// Edges that part sorted values into equal shares. A value that has more than its share gets one
/// edge, and leaves the other edges to the rest.
std::vector<double> QuantileEdges(const std::vector<double>& sorted, size_t bins) {
  std::vector<double> edges;
  std::ranges::unique_copy(sorted, std::back_inserter(edges));
  if (edges.size() <= bins + 1) return edges;
  edges = {sorted.front()};
  for (auto rest = sorted.begin(); edges.back() < sorted.back();) {
    rest = std::upper_bound(rest, sorted.end(), edges.back());
    const auto left = static_cast<ptrdiff_t>(bins + 1 - edges.size());
    edges.push_back(rest[(sorted.end() - rest - 1) / left]);
  }
  return edges;
}

Tensor EvenStarts(size_t bins) {
  return Arange(bins, nullptr, kFloat64) * (2 * kEvenBinsReach / static_cast<double>(bins)) -
         kEvenBinsReach;
}

std::string TextRole(size_t i) { return fmt::format("text{}", i + 1); }

}  // namespace

void Columns::FindPositions(size_t width) {
  const ColumnsConf& own = conf().columns_conf();
  enum Holds : char { kNumber, kPlain, kId };
  std::vector<Holds> holds(width, kNumber);
  const auto claim = [&](size_t position, size_t count, Holds what) {
    Require(count > 0 && position + count <= width,
            "its settings name the position {}, but a row has only {} values", position + count - 1,
            width);
    for (size_t i = position; i < position + count; ++i)
      Require(std::exchange(holds[i], what) == kNumber, "its settings name the position {} twice",
              i);
  };
  for (const uint32_t position : own.plain()) claim(position, 1, kPlain);
  kept_ = numbers_ = categories_ = {};
  for (const ColumnsConf::Ids& ids : own.category()) {
    Require(ids.slots() == 1, "a category has one slot, got {}", ids.slots());
    claim(ids.position(), 1, kId);
    categories_.push_back(static_cast<int32_t>(ids.position()));
  }
  for (const ColumnsConf::Ids& ids : own.text()) claim(ids.position(), ids.slots(), kId);
  for (size_t i = 0; i < width; ++i) {
    if (holds[i] != kId) kept_.push_back(static_cast<int32_t>(i));
    if (holds[i] == kNumber && own.number_width() > 0) numbers_.push_back(static_cast<int32_t>(i));
  }
}

void Columns::Build(const Shape& in) {
  Require(in.size() == 1, "needs rows of values, got samples of shape {}", in);
  const ColumnsConf& own = conf().columns_conf();
  Require(own.bins() > 0 && own.category_width() > 0 && own.text_width() > 0,
          "bins, category_width and text_width must be above 0");
  RequireFraction("dropout", own.dropout());
  Require(own.vector_l2() >= 0, "vector_l2 must be 0 or more, got {}", own.vector_l2());
  Require(in[0] <= kMostColumnIds && own.bins() <= kMostBins,
          "it takes up to {} values and {} bins, got {} and {}", kMostColumnIds, kMostBins, in[0],
          own.bins());
  FindPositions(in[0]);
  if (!numbers_.empty()) {
    const Shape each = {numbers_.size(), 1, own.bins()};
    AddParam({"number"}, {numbers_.size(), own.bins(), own.number_width()}, GaussianFiller(0.075));
    AddParam({"bin_start", false}, each, ConstantFiller(0));
    AddParam({"bin_slope", false}, each, ConstantFiller(own.bins() / (2 * kEvenBinsReach)));
    AddParam({"bin_mean", false}, each, ConstantFiller(0.5));
    param("bin_start").Detach().CopyData(Broadcast(EvenStarts(own.bins()), each));
  }
  const auto add_table = [&](const std::string& role, size_t rows, size_t size) {
    Require(rows <= kMostColumnIds, "it has {} ids, and the limit is {}", rows, kMostColumnIds);
    AddParam({.role = role, .l2 = own.vector_l2()}, {rows, size}, GaussianFiller(0.05));
  };
  size_t rows = 0;
  for (const ColumnsConf::Ids& ids : own.category()) rows += size_t{1} + ids.vocabulary();
  if (rows > 0) add_table("category", rows, own.category_width());
  for (size_t i = 0; const ColumnsConf::Ids& ids : own.text())
    add_table(TextRole(i++), size_t{1} + ids.vocabulary(), own.text_width());
  features_ = kept_.size() + (numbers_.size() * own.number_width()) +
              (categories_.size() * own.category_width()) +
              (size_t{own.text_width()} * own.text_size());
  OnParamsMoved();
}

void Columns::OnParamsMoved() {
  if (features_ == 0 || param(0).empty()) return;  // It is not built, or passes rows as they are.
  const auto place = [&](const std::vector<int32_t>& values) {
    return values.empty() ? Tensor() : Tensor::From({values.size()}, values, param(0).device());
  };
  std::vector<int32_t> starts;
  std::vector<int32_t> sizes;
  for (size_t next = 0; const ColumnsConf::Ids& ids : conf().columns_conf().category()) {
    starts.push_back(static_cast<int32_t>(std::exchange(next, next + 1 + ids.vocabulary())));
    sizes.push_back(static_cast<int32_t>(ids.vocabulary()));
  }
  kept_at_ = place(kept_);
  numbers_at_ = place(numbers_);
  categories_at_ = place(categories_);
  category_starts_ = place(starts);
  category_sizes_ = place(sizes);
}

std::optional<Shape> Columns::OutputShape(const std::vector<Shape>& in) const {
  OnlyShape(in);
  return Shape{features_};
}

Tensor Columns::FilledBins(const Tensor& x) const {
  const Tensor numbers = Unsqueeze(IndexSelect(SwapAxes(x, 0, 1), 0, numbers_at_), 2);
  return Clip((numbers - param("bin_start")) * param("bin_slope"), 0, 1);
}

std::pair<Tensor, Tensor> Columns::Known(const Tensor& ids, const Tensor& within) {
  Tensor known = (ids >= 1) * within;
  const Tensor positions = (ids * known).AsType(kInt);
  if (const double dropout = conf().columns_conf().dropout(); training() && dropout > 0)
    known = known * BernoulliLike(known, 1 - dropout, NextRandomKey());
  return {positions, known};
}

Tensor Columns::Compute(const Tensor& x) {
  Require(x.nDim() == 2 && SampleShape(x.shape()) == in_sample_shape(),
          "expected a batch of rows {}, got {}", in_sample_shape(), x.shape());
  std::vector<Tensor> features;
  if (!kept_.empty()) features = {kept_.size() == x.shape(1) ? x : IndexSelect(x, 1, kept_at_)};
  if (!numbers_.empty()) {
    const Tensor learnt = MatMul(FilledBins(x) - param("bin_mean"), param("number"));
    features.push_back(FlattenAxes(SwapAxes(learnt, 0, 1), 1));
  }
  if (!categories_.empty()) {
    const Tensor given = IndexSelect(x.Detach(), 1, categories_at_);
    const auto [ids, known] = Known(given, given <= category_sizes_.AsType(x.data_type()));
    features.push_back(
        FlattenAxes(Embed(ids + category_starts_, param("category")) * Unsqueeze(known, 2), 1));
  }
  for (size_t i = 0; const ColumnsConf::Ids& text : conf().columns_conf().text()) {
    const Tensor given = SliceOn(x.Detach(), text.position(), text.position() + text.slots(), 1);
    const auto [ids, known] = Known(given, given <= text.vocabulary());
    // A sum of n unrelated vectors is √n times as long as one.
    const Tensor shares = known * Rsqrt(Maximum(Sum(known, 1, kKeepAxes), 1));
    features.push_back(
        FlattenAxes(MatMul(Unsqueeze(shares, 1), Embed(ids, param(TextRole(i++)))), 1));
  }
  return Concatenate(features, 1);
}

void Columns::FitBins(const Tensor& rows) {
  Require(rows.nDim() == 2 && rows.Size() > 0 && SampleShape(rows.shape()) == in_sample_shape(),
          "fitting the bins needs a batch of rows {}, got {}", in_sample_shape(), rows.shape());
  if (numbers_.empty()) return;
  const NoGrad untracked;
  const size_t bins = conf().columns_conf().bins();
  const Shape each = param("bin_start").shape();
  std::vector<double> starts(Product(each));
  std::vector<double> slopes(starts.size());  // A bin that is left over stays empty.
  std::vector<double> means(starts.size());
  const Tensor host = rows.AsType(param("bin_start").data_type()).ToHost();
  for (size_t i = 0; i < numbers_.size(); ++i) {
    std::vector<double> values = SliceOn(host, numbers_[i], numbers_[i] + 1, 1).ToVector<double>();
    std::ranges::sort(values);
    const std::vector<double> edges = QuantileEdges(values, bins);
    for (size_t bin = 0; bin + 1 < edges.size(); ++bin) {
      const size_t at = (i * bins) + bin;
      starts[at] = edges[bin];
      slopes[at] = std::min(1 / (edges[bin + 1] - edges[bin]), 1e30);
      for (const double value : values)
        means[at] += std::clamp((value - starts[at]) * slopes[at], 0.0, 1.0);
      means[at] /= static_cast<double>(values.size());
    }
  }
  param("bin_start").Detach().CopyData(Tensor::From(each, starts));
  param("bin_slope").Detach().CopyData(Tensor::From(each, slopes));
  param("bin_mean").Detach().CopyData(Tensor::From(each, means));
}

bool Columns::has_even_bins() const {
  if (numbers_.empty()) return true;
  const Tensor starts = param("bin_start").Detach().ToHost().AsType(kFloat64);
  return Max(Abs(starts - EvenStarts(starts.shape(2)))).Item() < 1e-6;
}

double Columns::flops() const {
  return numbers_.empty() ? 0 : 2 * static_cast<double>(param("number").Size());
}

LayerTraits Columns::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.takes_varying_axes = false;
  return traits;
}

}  // namespace singa
