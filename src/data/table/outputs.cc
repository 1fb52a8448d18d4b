#include "data/table/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/table/coded_rows.h"
#include "data/table/labels.h"
#include "data/table/numbers.h"
#include "data/table/target.h"
#include "io/table_layout.h"
#include "io/text.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_index.h"

namespace singa {

OutputColumns::OutputColumns(Table& table, const ModelInfo& info, bool classifies, std::string path)
    : table_(table), info_(info), classifies_(classifies), path_(std::move(path)) {
  const TableLayout& layout = info.table();
  std::vector<std::string> names = TargetNames(layout);
  if (names.empty()) names.emplace_back();  // No column has that name.
  targets_ = At("the target", [&] { return FindInputs(table.Names(), names); });
  if (!layout.has_weight_column()) return;
  weights_ = Vocabulary(table.Names()).Find(layout.weight_column());
  if (!weights_) {
    Warn(fmt::format("{}: there is no column {} of weights, so all rows count the same", path_,
                     InQuotes(layout.weight_column())));
  }
}

std::vector<size_t> OutputColumns::Numeric() const {
  std::vector<size_t> columns = classifies_ ? std::vector<size_t>() : targets_;
  if (weights_) columns.push_back(*weights_);
  return columns;
}

void OutputColumns::DropRowsWithoutTarget() {
  const MissingWords missing = MissingWordsOf(info_.table());
  for (const size_t target : targets_) {
    const TextColumn& column = table_.columns[target];
    std::vector<size_t> kept;
    RowList dropped;
    for (size_t row = 0; row < table_.rows(); ++row) {
      const bool no_labels = info_.table().has_label_separator() && column[row].empty();
      if (missing(column[row]) && !no_labels) {
        dropped.Add(table_.Place(row));
      } else {
        kept.push_back(row);
      }
    }
    if (dropped.size() == 0) continue;
    Require(!kept.empty(), "the target column {} has no values; fill it in, or name another",
            InQuotes(column.name));
    Warn(fmt::format("{}: left out {} with no value for the target {}: {}", path_,
                     Counted(dropped.size(), "row"), InQuotes(column.name), dropped.Text()));
    table_.Keep(kept);
  }
}

void OutputColumns::RemoveUnits() {
  const TableLayout& layout = info_.table();
  const MissingWords missing = MissingWordsOf(layout);
  if (layout.has_target_unit())
    RemoveUnit(layout.target_unit(), table_, table_.columns[targets_[0]], missing);
  for (size_t i = 0; const std::string& unit : layout.targets_unit())
    RemoveUnit(unit, table_, table_.columns[targets_.at(i++)], missing);
}

Tensor OutputColumns::ReadTargets(char decimal_mark, bool numbered) const {
  const TableLayout& layout = info_.table();
  if (!classifies_) {
    std::vector<Tensor> columns;
    columns.reserve(targets_.size());
    for (const size_t target : targets_) {
      columns.push_back(
          ReadTargetValues(table_, table_.columns[target], decimal_mark, MissingWordsOf(layout)));
    }
    return Concatenate(columns, 1);
  }
  if (targets_.size() > 1) return ReadYesOrNo(table_, targets_);
  const TextColumn& column = table_.columns[targets_[0]];
  const std::vector<std::string> classes(info_.class_name().begin(), info_.class_name().end());
  if (layout.label_separator().empty())
    return ReadClasses(table_, column, classes, numbered, layout.target_as_text());
  return ReadLabels(table_, column, layout.label_separator(), classes);
}

Dataset OutputColumns::Weighted(const Dataset& data, char decimal_mark) const {
  if (!weights_) return data;
  const TextColumn& column = table_.columns[*weights_];
  const std::vector<double> weights =
      ReadNumbers(table_, column, decimal_mark, MissingWordsOf(info_.table()), "correct it");
  const auto unfit = [](double weight) { return std::isnan(weight) || weight < 0; };
  if (const size_t row = std::ranges::find_if(weights, unfit) - weights.begin();
      row < weights.size()) {
    Reject("{}: expected a weight of 0 or more, got {}; correct it", table_.Place(row, column),
           InQuotes(column[row]));
  }
  Require(std::ranges::max(weights) > 0, "the weights in column {} are all zero",
          InQuotes(column.name));
  return data.WithWeights(Tensor::From({weights.size()}, weights));
}

}  // namespace singa
