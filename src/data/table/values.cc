#include "data/table/values.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "io/table_layout.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

/// Some of the rows, as many as take little memory, in no order that the file had.
Dataset SomeRows(const Dataset& all) {
  const size_t count =
      std::clamp<size_t>((size_t{1} << 23U) / Product(all.sample_shape()), 100, 20'000);
  std::vector<int32_t> rows = Permutation(all.size(), 0, 0);
  rows.resize(std::min(rows.size(), count));
  return all.Subset(rows);
}

std::vector<double> ValuesAt(const Tensor& rows, size_t position) {
  return SliceOn(rows, position, position + 1, 1).ToVector<double>();
}

/// A target, by which rows are near to each other or far apart.
class TargetDistance {
 public:
  TargetDistance(std::vector<double> targets, bool classes)
      : targets_(std::move(targets)), classes_(classes) {
    const auto count = static_cast<double>(targets_.size());
    std::map<double, double> counts;
    for (const double target : targets_) ++counts[target];
    std::map<double, double> ranks;
    for (double below = 0; const auto& [target, same] : counts) {
      const double rank = ranks[target] = (below + (same / 2)) / count;
      by_chance_ += same / count * (classes ? 1 - (same / count) : 2 * std::pow(rank - 0.5, 2));
      below += same;
    }
    for (double& target : targets_) target = ranks[target];  // So that no outlier decides.
    borders_ = classes ? static_cast<double>(counts.size() - 1) : 0;
  }

  /// Whether rows that are neighbours by `keys` have nearly the same target. Keys that are not
  /// `ordered` have only their equals for neighbours.
  bool FollowsFrom(const std::vector<double>& keys, bool ordered) const {
    constexpr double kUnexplained = 0.02;
    constexpr double kFewestPairs = 30;
    std::vector<size_t> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t row) { return keys[row]; });
    double pairs = 0;
    double distance = 0;
    double crossed = 0;  // Even a perfect order of classes has borders between them.
    for (size_t i = 1; i < order.size(); ++i) {
      const bool equal = keys[order[i]] == keys[order[i - 1]];
      const double step = targets_[order[i]] - targets_[order[i - 1]];
      if (!equal && !ordered) continue;
      ++pairs;
      if (!equal && step != 0) ++crossed;
      distance += classes_ ? static_cast<double>(step != 0) : step * step;
    }
    return pairs >= std::max({kFewestPairs, static_cast<double>(keys.size()) / 2, 10 * borders_}) &&
           pairs * by_chance_ >= (classes_ ? 10 : 0) &&
           distance - std::min(crossed, borders_) < kUnexplained * pairs * by_chance_;
  }

 private:
  std::vector<double> targets_;
  bool classes_;
  double by_chance_ = 0;  // The mean distance of any two rows.
  double borders_ = 0;
};

/// For a column whose values start at `first`.
bool GivesAway(const TableLayout::Column& column, const Tensor& rows, size_t first,
               const TargetDistance& target) {
  const size_t width = ColumnWidth(column);
  const ColumnKind kind = KindOf(column);
  if (kind == ColumnKind::kOneHot) {
    const Tensor codes = ArgMax(SliceOn(rows, first, first + width, 1), 1);
    return target.FollowsFrom(codes.ToVector<double>(), false);
  }
  for (size_t i = kind == ColumnKind::kWords ? column.slots() : 0; i < width; ++i) {
    if (target.FollowsFrom(ValuesAt(rows, first + i), kind != ColumnKind::kEmbedded)) return true;
  }
  return false;
}

}  // namespace

void DescribeColumns(const FittedData& data, ColumnsConf* conf) {
  if (!conf->plain().empty() || !conf->category().empty() || !conf->text().empty()) return;
  const Dataset some = SomeRows(data.samples);
  const Tensor rows = some.Read(0, some.size()).at(0);
  size_t position = 0;
  for (const TableLayout::Column& column : data.info.table().column()) {
    const ColumnKind kind = KindOf(column);
    const size_t end = position + ColumnWidth(column);
    if (kind == ColumnKind::kEmbedded || kind == ColumnKind::kWords) {
      ColumnsConf::Ids& ids = *(column.embedded() ? conf->add_category() : conf->add_text());
      ids.set_position(position);
      ids.set_vocabulary(column.category_size() + column.word_size());
      if (kind == ColumnKind::kWords) ids.set_slots(column.slots());
      position += ids.slots();
    }
    for (; position < end; ++position) {
      const std::vector<double> values =
          kind == ColumnKind::kOneHot ? std::vector<double>() : ValuesAt(rows, position);
      if (std::set(values.begin(), values.end()).size() <= 2) conf->add_plain(position);
    }
  }
}

std::vector<std::string> GiveawayColumns(const FittedData& data) {
  constexpr size_t kMostTargets = 10;
  const Dataset some = SomeRows(data.samples);
  const Tensor rows = some.Read(0, some.size()).at(0);
  const Tensor all = Reshape(some.targets(), {some.size(), some.targets().Size() / some.size()});
  std::vector<TargetDistance> targets;
  for (size_t k = 0; k < std::min(all.shape(1), kMostTargets); ++k)
    targets.emplace_back(ValuesAt(all, k), !data.info.class_name().empty());
  std::vector<std::string> names;
  for (size_t first = 0; const TableLayout::Column& column : data.info.table().column()) {
    const auto given = [&](const auto& target) { return GivesAway(column, rows, first, target); };
    if (std::ranges::any_of(targets, given)) names.push_back(column.name());
    first += ColumnWidth(column);
  }
  return names;
}

}  // namespace singa
