#include "train/report/importance.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "core/tensor/sparse_ops.h"
#include "core/varying_axes.h"
#include "io/table_layout.h"
#include "io/text_layout.h"
#include "model/loss/not_finite.h"
#include "serve/examiner.h"
#include "singa-like/core/tensor_math.h"
#include "train/report/findings.h"
#include "train/report/grouped.h"
#include "train/report/html.h"
#include "train/report/summary.h"

namespace singa {
namespace {

constexpr size_t kFewestShuffledRows = 50;
constexpr size_t kMostShuffledRows = 4096;
constexpr size_t kImportancesShown = 30;

/// How many rows can be evaluated once for each column.
size_t AffordableRows(const Net& net, size_t columns) {
  // In FLOPs of a matrix product on one core, and what else takes as long.
  constexpr double kBudget = 4e10;
  constexpr double kPerInput = 250;
  constexpr double kPerValue = 40;
  constexpr double kPerOutput = 2000;
  const auto size = [](const Shape& shape) { return static_cast<double>(Product(shape)); };
  double cost = kPerInput * size(net.input_shape()) + kPerOutput * size(net.output_shape());
  for (const NetSummary::Row& layer : Summarize(net).layers)
    cost += layer.flops + kPerValue * size(WithVarying(layer.output_shape, 1));
  return static_cast<size_t>(kBudget / cost / static_cast<double>(columns + 1));
}

/// At most `count` positions of samples that have weight. A small set's come several times, which
/// averages over more shuffles.
std::vector<int32_t> PositionsToShuffle(const Dataset& set, size_t count, size_t* distinct) {
  std::vector<int32_t> all;
  for (int32_t i = 0; const double weight : Question().Weights(set.targets(), set.weights())) {
    if (weight > 0) all.push_back(i);
    ++i;
  }
  *distinct = std::min(count, all.size());
  if (all.empty()) return all;
  std::vector<int32_t> positions(count - count % *distinct);
  for (size_t i = 0; i < positions.size(); ++i)
    positions[i] = all[i * all.size() / positions.size()];
  return positions;
}

}  // namespace

Importance MeasureImportance(const Model& model, const Dataset& set) {
  if (!model.info().has_table() || HasTextColumn(model.info().table())) return {};
  const std::vector<std::vector<size_t>> columns = ValuesOfColumns(model.info().table());
  const size_t affordable = AffordableRows(model.net(), columns.size());
  if (affordable < kFewestShuffledRows) return {};
  Importance importance;
  std::vector<int32_t> order =
      PositionsToShuffle(set, std::min(affordable, kMostShuffledRows), &importance.rows);
  if (importance.rows < 2) return {};
  const Dataset some = set.Subset(order);
  const std::vector<Tensor> inputs = some.Read(0, some.size());
  if (inputs.size() > 1 || IsSparse(inputs[0])) return {};

  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(order.size()));
  const Tensor intact = AsRows(inputs[0]);
  const Tensor shuffled = GatherRows(intact, Tensor::From({order.size()}, order));
  const Tensor samples = intact.Clone();
  const auto evaluate = [&] {
    Examiner examiner(model, some.targets(), some.weights());
    examiner.Add({Reshape(samples, inputs[0].shape())}, some.targets(), some.weights());
    return examiner.Result();
  };
  const auto take = [&](const Tensor& from, const std::vector<size_t>& values) {
    for (const size_t i : values)
      SliceOn(samples, i, i + 1, 1).CopyData(SliceOn(from, i, i + 1, 1));
  };
  try {
    importance.intact = evaluate();
    for (size_t i = 0; i < columns.size(); ++i) {
      take(shuffled, columns[i]);
      importance.columns.push_back({i, evaluate()});
      take(intact, columns[i]);
    }
  } catch (const NotFiniteError&) {
    return {};  // Rows that nobody gave must not fail a finished run.
  }
  std::ranges::stable_sort(importance.columns, std::greater(),
                           [](const Importance::Column& column) { return column.shuffled.loss; });
  return importance;
}

std::string html::ImportanceCard(const RunReport& run, const Importance& importance) {
  if (importance.columns.empty()) return "";
  const Metrics& intact = importance.intact;
  Cells head = {"Column", "Rise in the loss"};
  if (intact.accuracy || intact.rmse) head.emplace_back(intact.accuracy ? "Accuracy" : "RMSE");
  const auto row = [&](const std::string& name, const std::string& rise, const Metrics& metrics) {
    Cells cells = {
        name, rise,
        metrics.accuracy ? Percent(*metrics.accuracy) : Number(metrics.rmse.value_or(NAN))};
    cells.resize(head.size());
    return cells;
  };
  const double highest = importance.columns.front().shuffled.loss - intact.loss;
  const size_t shown = std::min(importance.columns.size(), kImportancesShown);
  std::vector<Cells> rows;
  for (const auto& [index, shuffled] : std::span(importance.columns).first(shown)) {
    const double rise = shuffled.loss - intact.loss;
    rows.push_back(row(ColumnName(run.model, index),
                       LongBar(rise > 0 ? rise / highest : 0, Number(rise)), shuffled));
  }
  std::string note = fmt::format(
      "How much worse the model does on {} when one column’s values are shuffled among them. "
      "Columns that say the same can hide each other.",
      Count(importance.rows, "row"));
  if (shown < importance.columns.size())
    note +=
        fmt::format(" These are the first {} of {}.", shown, Grouped(importance.columns.size()));
  return Row(Card("Each column’s importance", note,
                  Table(head, rows, 2, row("None shuffled", "", intact))));
}

}  // namespace singa
