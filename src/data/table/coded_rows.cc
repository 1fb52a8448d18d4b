#include "data/table/coded_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "data/host_memory.h"
#include "data/table/numbers.h"
#include "data/table/unusual.h"
#include "data/table/vocabulary.h"
#include "io/table_layout.h"
#include "io/text.h"

namespace singa {
namespace {

/// NaN where a cell is missing.
std::vector<double> CategoryCodes(const TextColumn& cells, const TableLayout::Column& column,
                                  const MissingWords& missing) {
  const Vocabulary categories(column.category(), column.as_text());
  std::vector<double> codes(cells.size(), std::numeric_limits<double>::quiet_NaN());
  for (size_t row = 0; row < codes.size(); ++row) {
    if (missing(cells[row])) continue;
    const auto code = categories.Find(cells[row]);
    codes[row] = code ? static_cast<double>(*code) : kUnseenCategory;
  }
  return codes;
}

double FillCode(const TableLayout::Column& column) {
  if (column.category().empty()) return column.fill();
  const auto found = std::ranges::find(column.category(), column.fill_category());
  return found == column.category().end() ? kUnseenCategory
                                          : static_cast<double>(found - column.category().begin());
}

}  // namespace

std::vector<std::string> InputNames(const TableLayout& layout) {
  std::vector<std::string> names;
  for (const auto& column : layout.column()) names.push_back(column.name());
  return names;
}

std::vector<std::string> TextsOf(const TableLayout& layout, const Table& table) {
  const TextColumn& column = table.columns[FindInputs(table.Names(), InputNames(layout)).at(0)];
  std::vector<std::string> texts(column.size());
  for (size_t row = 0; row < texts.size(); ++row) texts[row] = column[row];
  return texts;
}

std::vector<size_t> PrepareNumbers(const TableLayout& layout, Table& table) {
  const std::vector<size_t> positions = FindInputs(table.Names(), InputNames(layout));
  std::vector<size_t> numeric;
  for (int i = 0; const TableLayout::Column& column : layout.column()) {
    const size_t position = positions[i++];
    if (column.category().empty() && !column.tokens()) numeric.push_back(position);
    if (column.has_unit())
      RemoveUnit(column.unit(), table, table.columns[position], MissingWordsOf(layout));
  }
  return numeric;
}

CodedRows::CodedRows(const TableLayout& layout, const Preprocessing& scaling, const Table& table,
                     char decimal_mark, const std::string& place)
    : width_(SampleWidth(layout)) {
  const std::vector<size_t> positions = FindInputs(table.Names(), InputNames(layout));
  const MissingWords missing = MissingWordsOf(layout);
  const size_t columns = positions.size();
  RequireHostMemory(static_cast<double>(table.rows() * (columns + 1) * sizeof(double)),
                    "the table as numbers", kTableTooLarge);
  codes_ = Tensor({table.rows(), columns}, kFloat64);
  auto* const codes = codes_.mutable_data<double>();
  UnusualCells unusual(layout, scaling, table, place);
  for (size_t i = 0; i < columns; ++i) {
    const TableLayout::Column& column = layout.column(static_cast<int>(i));
    const TextColumn& cells = table.columns[positions[i]];
    const std::vector<double> values =
        column.category().empty() ? ReadNumbers(table, cells, decimal_mark, missing,
                                                "correct it, leave it empty, or list it in "
                                                "data.table.missing if it means a missing value")
                                  : CategoryCodes(cells, column, missing);
    const auto gap = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
    if (gap != values.end() && column.category().empty() && !column.has_fill()) {
      Reject(
          "{}: there is no value, and the model has none to put in its place, since it was not "
          "trained by a job; fill it in, or remove the row",
          table.Place(gap - values.begin(), cells));
    }
    unusual.Check(column, cells, values);
    const double fill = FillCode(column);
    for (size_t row = 0; row < values.size(); ++row) {
      const bool filled = std::isnan(values[row]) && !column.missing_flag();
      codes[(row * columns) + i] = filled ? fill : values[row];
    }
    category_counts_.push_back(column.category_size());
    flagged_fills_.push_back(column.missing_flag() ? std::optional(column.fill()) : std::nullopt);
  }
  unusual.CheckRows();
}

bool CodedRows::plain() const {
  return width_ == category_counts_.size() && std::ranges::max(category_counts_) == 0;
}

Tensor CodedRows::Expand(std::span<const int32_t> rows) const {
  Tensor samples({rows.size(), width_}, kFloat64);
  auto* out = samples.mutable_data<double>();
  const size_t columns = category_counts_.size();
  const auto* const codes = codes_.data<double>();
  for (const int32_t row : rows) {
    for (size_t i = 0; i < columns; ++i) {
      const double code = codes[(static_cast<size_t>(row) * columns) + i];
      const bool missing = std::isnan(code);
      if (category_counts_[i] == 0) {
        *out = missing ? flagged_fills_[i].value_or(0) : code;
      } else if (!missing && code != kUnseenCategory) {
        out[static_cast<size_t>(code)] = 1;
      }
      out += std::max(category_counts_[i], 1);
      if (flagged_fills_[i]) *out++ = missing ? 1 : 0;
    }
  }
  return samples;
}

}  // namespace singa
