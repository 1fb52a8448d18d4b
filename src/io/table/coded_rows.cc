#include "io/table/coded_rows.h"

#include <algorithm>
#include <cmath>

#include "io/host_memory.h"
#include "io/table/numbers.h"
#include "io/table/row.h"
#include "io/table/vocabulary.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

constexpr double kUnseenCategory = -1;

std::vector<double> FilledNumbers(const Table& table, const TextColumn& cells, char mark,
                                  const MissingWords& missing, double fill) {
  std::vector<double> values =
      ReadNumbers(table, cells, mark, missing, "correct it, or leave it empty if it is not known");
  std::ranges::replace_if(values, [](double x) { return std::isnan(x); }, fill);
  return values;
}

std::vector<double> CategoryCodes(const Table& table, const TextColumn& cells,
                                  const TableLayout::Column& column, const MissingWords& missing,
                                  const std::string& place) {
  const Vocabulary categories(column.category());
  std::vector<double> codes(table.rows());
  for (size_t row = 0; row < codes.size(); ++row) {
    const auto code = categories.Find(missing(cells[row]) ? column.fill_category() : cells[row]);
    codes[row] = code ? static_cast<double>(*code) : kUnseenCategory;
  }
  if (const size_t unseen = std::ranges::count(codes, kUnseenCategory); unseen > 0) {
    const size_t first = std::ranges::find(codes, kUnseenCategory) - codes.begin();
    Warn(fmt::format(
        "{}column {} has a category unseen in training in {}, first {} in {}; it counts as none "
        "of {}",
        place, InQuotes(cells.name), Counted(unseen, "row"), InQuotes(cells[first]),
        table.Place(first), ListNames({column.category().begin(), column.category().end()})));
  }
  return codes;
}

}  // namespace

std::vector<std::string> InputNames(const TableLayout& layout) {
  std::vector<std::string> names;
  for (const auto& column : layout.column()) names.push_back(column.name());
  return names;
}

CodedRows::CodedRows(const TableLayout& layout, const Table& table, char decimal_mark,
                     const std::string& place)
    : width_(SampleWidth(layout)) {
  const std::vector<size_t> positions = FindColumns(table.Names(), InputNames(layout));
  const MissingWords missing(layout.missing());
  const size_t columns = positions.size();
  RequireHostMemory(static_cast<double>(table.rows() * (columns + 1) * sizeof(double)),
                    "the table as numbers", kTableTooLarge);
  codes_ = Tensor({table.rows(), columns}, kFloat64);
  auto* const codes = codes_.mutable_data<double>();
  for (size_t i = 0; i < columns; ++i) {
    const TableLayout::Column& column = layout.column(static_cast<int>(i));
    const TextColumn& cells = table.columns[positions[i]];
    const std::vector<double> values =
        column.category().empty()
            ? FilledNumbers(table, cells, decimal_mark, missing, column.fill())
            : CategoryCodes(table, cells, column, missing, place);
    for (size_t row = 0; row < values.size(); ++row) codes[row * columns + i] = values[row];
    category_counts_.push_back(column.category_size());
  }
}

Tensor CodedRows::Expand(std::span<const int32_t> rows) const {
  Tensor samples({rows.size(), width_}, kFloat64);
  auto* out = samples.mutable_data<double>();
  const auto* const codes = codes_.data<double>();
  for (const int32_t row : rows) {
    const double* code = codes + static_cast<size_t>(row) * category_counts_.size();
    for (const int32_t categories : category_counts_) {
      if (categories == 0) {
        *out = *code;
      } else if (*code != kUnseenCategory) {
        out[static_cast<size_t>(*code)] = 1;
      }
      out += std::max(categories, 1);
      ++code;
    }
  }
  return samples;
}

char FindDecimalMark(const Table& table, const TableLayout& layout, std::vector<size_t> others) {
  const std::vector<size_t> positions = FindColumns(table.Names(), InputNames(layout));
  for (int i = 0; i < layout.column_size(); ++i) {
    if (layout.column(i).category().empty()) others.push_back(positions[i]);
  }
  return FindDecimalMark(table, others, MissingWords(layout.missing()),
                         DecimalMarkSetting(layout.decimal_mark()));
}

}  // namespace singa
