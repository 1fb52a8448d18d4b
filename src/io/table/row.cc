#include "io/table/row.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "io/table/coded_rows.h"
#include "io/table/numbers.h"
#include "io/table/spelling.h"
#include "io/text.h"

namespace singa {
namespace {

Table TableOfRows(const std::vector<std::string>& wanted,
                  const std::vector<std::map<std::string, std::string>>& rows) {
  Table table;
  table.columns.resize(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) table.columns[i].name = wanted[i];
  std::vector<std::string> keys;
  std::vector<size_t> positions;
  for (const auto& row : rows) {
    table.numbers.push_back(static_cast<int32_t>(table.rows() + 1));
    std::vector<std::string> row_keys;
    std::vector<std::string_view> cells;
    for (const auto& [key, cell] : row) {
      row_keys.push_back(key);
      cells.push_back(TrimSpace(cell));
    }
    if (positions.empty() || row_keys != keys) {
      keys = std::move(row_keys);
      positions = At(table.Place(table.rows() - 1), [&] { return FindInputs(keys, wanted); });
    }
    for (size_t i = 0; i < wanted.size(); ++i) table.columns[i].Add(cells[positions[i]]);
  }
  return table;
}

}  // namespace

size_t SampleWidth(const TableLayout& layout) {
  Require(layout.column_size() > 0, "the table's layout has no columns");
  DecimalMarkSetting(layout.decimal_mark());
  DecimalMarkSetting(layout.file_decimal_mark());
  std::set<std::string_view> names;
  size_t width = 0;
  for (const TableLayout::Column& column : layout.column()) {
    const auto require = [&](bool condition, const char* fault) {
      if (!condition) Reject("in the table's layout, column {} {}", InQuotes(column.name()), fault);
    };
    width += ColumnWidth(column);
    if (width > kMaxTableWidth) {
      Reject(
          "with the column {}, a row gives more than {} values, the limit: one for each number and "
          "each category; leave out columns with many categories",
          InQuotes(column.name()), kMaxTableWidth);
    }
    const std::set<std::string_view> categories(column.category().begin(), column.category().end());
    require(!column.name().empty(), "has no name");
    require(names.insert(column.name()).second, "comes twice");
    require(std::isfinite(column.fill()), "has a fill that is not finite");
    require(std::ssize(categories) == column.category_size(), "has a category twice");
    require(categories.empty() || !column.has_fill_category() ||
                categories.contains(column.fill_category()),
            "has a fill_category that is none of its categories");
  }
  return width;
}

Tensor EncodeRows(const TableLayout& layout,
                  const std::vector<std::map<std::string, std::string>>& rows,
                  const Preprocessing& scaling) {
  Require(!rows.empty(), "expected at least one row, got none");
  Table table = TableOfRows(InputNames(layout), rows);
  const char mark =
      MarkEvidence(table, PrepareNumbers(layout, table), MissingWordsOf(layout)).For(layout, "");
  std::vector<int32_t> all(rows.size());
  std::iota(all.begin(), all.end(), 0);
  return CodedRows(layout, scaling, table, mark, "").Expand(all);
}

}  // namespace singa
