#include "data/table/row.h"

#include <numeric>

#include "data/table/coded_rows.h"
#include "data/table/numbers.h"
#include "data/table/spelling.h"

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

Tensor EncodeRows(const std::shared_ptr<const TableCoding>& coding,
                  const std::vector<std::map<std::string, std::string>>& rows) {
  const TableLayout& layout = coding->layout;
  Require(!rows.empty(), "expected at least one row, got none");
  Table table = TableOfRows(coding->names, rows);
  const char mark =
      MarkEvidence(table, PrepareNumbers(layout, table), MissingWordsOf(layout)).For(layout, "");
  std::vector<int32_t> all(rows.size());
  std::iota(all.begin(), all.end(), 0);
  return CodedRows(coding, table, mark, "").Expand(all);
}

std::vector<std::string> TextsOfRows(const TableLayout& layout,
                                     const std::vector<std::map<std::string, std::string>>& rows) {
  return TextsOf(layout, TableOfRows(InputNames(layout), rows));
}

}  // namespace singa
