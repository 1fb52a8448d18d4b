#include "data/table/unusual.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/table/numbers.h"
#include "data/table/vocabulary.h"
#include "io/table_layout.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {

UnusualCells::UnusualCells(const TableLayout& layout, const Preprocessing& scaling,
                           const Table& table, const std::string& place)
    : layout_(layout),
      scaling_(scaling),
      table_(table),
      place_(place),
      filled_(table.rows(), true) {}

template <class Odd>
std::string UnusualCells::Find(const TextColumn& cells, const std::vector<double>& codes,
                               const Odd& odd) const {
  const size_t first = std::ranges::find_if(codes, odd) - codes.begin();
  if (first == codes.size()) return "";
  return fmt::format("{}, first {} in {}", Counted(std::ranges::count_if(codes, odd), "row"),
                     InQuotes(cells[first]), table_.Place(first));
}

void UnusualCells::Check(const TableLayout::Column& column, const TextColumn& cells,
                         const std::vector<double>& codes) {
  if (KindOf(column) == ColumnKind::kNumber) CheckRange(column, cells, codes);
  if (!column.category().empty()) CheckCategories(column, cells, codes);
  CheckMissing(column, cells, codes);
  for (size_t row = 0; row < codes.size(); ++row) {
    if (!std::isnan(codes[row]) || column.missing_flag()) filled_[row] = false;
  }
  offset_ += ColumnWidth(column);
}

void UnusualCells::CheckCategories(const TableLayout::Column& column, const TextColumn& cells,
                                   const std::vector<double>& codes) const {
  // Among many categories new ones are usual, and only a column with no known one stands out.
  if (column.embedded() && std::ranges::any_of(codes, [](double code) { return code >= 0; }))
    return;
  const std::string rows = Find(cells, codes, [](double code) { return code == kUnseenCategory; });
  if (rows.empty()) return;
  const int listed =
      column.embedded() ? std::min(column.category_size(), 3) : column.category_size();
  Warn(fmt::format("{}column {} has a category {} in training in {}; it counts as none of {}{}",
                   place_, InQuotes(cells.name), column.embedded() ? "rare or unseen" : "unseen",
                   rows, ListNames({column.category().begin(), column.category().begin() + listed}),
                   listed < column.category_size() ? " and the others" : ""));
}

void UnusualCells::CheckMissing(const TableLayout::Column& column, const TextColumn& cells,
                                const std::vector<double>& codes) const {
  const auto missing = [](double code) { return std::isnan(code); };
  // A model that marks gaps has a flag wherever training had one. Another does not tell, so only a
  // whole column of them stands out.
  const bool unexpected =
      layout_.mark_missing() || (codes.size() > 1 && std::ranges::all_of(codes, missing));
  if (column.missing_flag() || !unexpected) return;
  const std::string rows = Find(cells, codes, missing);
  if (rows.empty()) return;
  const ColumnKind kind = KindOf(column);
  std::string fill = "an unknown one";
  if (kind == ColumnKind::kDate) fill = "the training rows' medians";
  if (kind == ColumnKind::kNumber)
    fill = fmt::format("the training rows' median, {:.6g},", column.fill());
  if (kind == ColumnKind::kOneHot)
    fill = fmt::format("the training rows' most common one, {},", InQuotes(column.fill_category()));
  Warn(fmt::format("{}column {} has no value in {}; the model takes {} there", place_,
                   InQuotes(cells.name), rows, fill));
}

void UnusualCells::CheckRange(const TableLayout::Column& column, const TextColumn& cells,
                              const std::vector<double>& numbers) const {
  double least = column.least();
  double greatest = column.greatest();
  if (!column.has_least()) {  // A model of version 0.1.0, which gave a constant the deviation 1.
    const auto at = static_cast<int>(offset_);
    if (at >= std::min(scaling_.mean_size(), scaling_.std_size())) return;
    const double mean = scaling_.mean(at);
    const double reach = scaling_.std(at) == 1 && mean == column.fill() ? 0 : 3 * scaling_.std(at);
    least = mean - reach;
    greatest = mean + reach;
  }
  const double margin = kFarRanges * (greatest - least);
  const std::string rows = Find(cells, numbers, [&](double number) {
    return number < least - margin || number > greatest + margin;
  });
  if (rows.empty()) return;
  if (least == greatest) {
    Warn(fmt::format(
        "{}column {} was always {} in training, but differs in {}; the model has not learnt what "
        "that means, so train it on rows that vary, or without the column",
        place_, InQuotes(cells.name), least, rows));
    return;
  }
  Warn(fmt::format(
      "{}column {} is far outside its range in training, about {:.6g} to {:.6g}, in {}, so the "
      "result is not to be trusted; check the unit and the decimal mark, or list the value in "
      "data.table.missing if it stands for none",
      place_, InQuotes(cells.name), least, greatest, rows));
}

void UnusualCells::CheckRows() const {
  if (layout_.mark_missing()) return;  // Each column has had its warning.
  RowList rows;
  for (size_t row = 0; row < filled_.size(); ++row) {
    if (filled_[row]) rows.Add(table_.Place(row));
  }
  if (rows.size() == 0) return;
  Warn(fmt::format("{}no input has a value in {}, which the model takes for a typical row: {}",
                   place_, Counted(rows.size(), "row"), rows.Text()));
}

}  // namespace singa
