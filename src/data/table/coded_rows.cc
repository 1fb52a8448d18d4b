#include "data/table/coded_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "data/host_memory.h"
#include "data/sample_source.h"
#include "data/table/dates.h"
#include "data/table/numbers.h"
#include "data/table/unusual.h"
#include "io/table_layout.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

/// Those of a table's `positions`, one for each of the layout's columns, that are of one kind.
std::vector<size_t> OfKind(const TableLayout& layout, const std::vector<size_t>& positions,
                           ColumnKind kind) {
  std::vector<size_t> found;
  for (int i = 0; i < layout.column_size(); ++i) {
    if (KindOf(layout.column(i)) == kind) found.push_back(positions[i]);
  }
  return found;
}

std::vector<double> CategoryCodes(const TextColumn& cells, const Vocabulary& categories,
                                  const MissingWords& missing) {
  std::vector<double> codes(cells.size(), kNoValue);
  for (size_t row = 0; row < codes.size(); ++row) {
    if (missing(cells[row])) continue;
    const auto code = categories.Find(cells[row]);
    codes[row] = code ? static_cast<double>(*code) : kUnseenCategory;
  }
  return codes;
}

std::vector<double> NumbersOf(const Table& table, const TextColumn& cells,
                              const TableLayout::Column& column, char decimal_mark,
                              const MissingWords& missing) {
  std::vector<double> values = ReadNumbers(
      table, cells, decimal_mark, missing,
      "correct it, leave it empty, or list it in data.table.missing if it means a missing value");
  const auto gap = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
  if (gap != values.end() && !column.has_fill()) {
    Reject(
        "{}: there is no value, and the model has none to put in its place, since it was not "
        "trained by a job; fill it in, or remove the row",
        table.Place(gap - values.begin(), cells));
  }
  return values;
}

double FillCode(const TableLayout::Column& column, const Vocabulary& categories) {
  if (column.category().empty()) return column.fill();
  const auto code = categories.Find(column.fill_category());
  return code ? static_cast<double>(*code) : kUnseenCategory;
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
  for (int i = 0; i < layout.column_size(); ++i) {
    if (layout.column(i).has_unit())
      RemoveUnit(layout.column(i).unit(), table, table.columns[positions[i]],
                 MissingWordsOf(layout));
  }
  return OfKind(layout, positions, ColumnKind::kNumber);
}

TableCoding::TableCoding(TableLayout the_layout, Preprocessing the_scaling)
    : layout(std::move(the_layout)),
      scaling(std::move(the_scaling)),
      width(SampleWidth(layout)),
      names(InputNames(layout)) {
  for (const TableLayout::Column& column : layout.column()) {
    categories.emplace_back(column.category(), column.as_text());
    words.emplace_back(column);
  }
}

CodedRows::CodedRows(std::shared_ptr<const TableCoding> coding, const Table& table,
                     char decimal_mark, const std::string& place)
    : coding_(std::move(coding)) {
  const TableLayout& layout = coding_->layout;
  const std::vector<size_t> positions = FindInputs(table.Names(), coding_->names);
  const MissingWords missing = MissingWordsOf(layout);
  const size_t columns = positions.size();
  RequireHostMemory(static_cast<double>(table.rows() * (columns + 1) * sizeof(double)),
                    "the table as numbers", kTableTooLarge);
  const std::string order = DateOrderOf(table, OfKind(layout, positions, ColumnKind::kDate),
                                        missing, layout.date_order(), place);
  codes_ = Tensor({table.rows(), columns}, kFloat64);
  auto* const codes = codes_.mutable_data<double>();
  UnusualCells unusual(layout, coding_->scaling, table, place);
  for (size_t i = 0; i < columns; ++i) {
    const TableLayout::Column& column = layout.column(static_cast<int>(i));
    const TextColumn& cells = table.columns[positions[i]];
    const ColumnKind kind = KindOf(column);
    std::vector<double> values;
    if (kind == ColumnKind::kDate) {
      std::optional has_dates = !column.time_only();
      moments_.resize(columns);
      moments_[i] = ReadMoments(table, cells, order, missing, &has_dates);
      CheckTimeZone(column, moments_[i], table, cells, place);
      for (const Moment& moment : moments_[i]) values.push_back(moment.days);
    } else if (kind == ColumnKind::kWords) {
      values = AddWords(i, cells, missing);
    } else if (column.category().empty()) {
      values = NumbersOf(table, cells, column, decimal_mark, missing);
    } else {
      values = CategoryCodes(cells, coding_->categories[i], missing);
    }
    unusual.Check(column, cells, values);
    const bool fills =
        !column.missing_flag() && (kind == ColumnKind::kNumber || kind == ColumnKind::kOneHot);
    const double fill = fills ? FillCode(column, coding_->categories[i]) : kNoValue;
    for (size_t row = 0; row < values.size(); ++row) {
      codes[(row * columns) + i] =
          std::isnan(values[row]) ? fill : std::clamp(values[row], column.lower(), column.upper());
    }
  }
  unusual.CheckRows();
}

std::vector<double> CodedRows::AddWords(size_t column, const TextColumn& cells,
                                        const MissingWords& missing) {
  const size_t slots = coding_->layout.column(static_cast<int>(column)).slots();
  std::vector<double> starts(cells.size(), kNoValue);
  for (size_t row = 0; row < starts.size(); ++row) {
    if (missing(cells[row])) continue;
    starts[row] = static_cast<double>(word_ids_.size());
    std::vector<int32_t> ids = coding_->words[column].IdsOf(cells[row]);
    ids.resize(std::min(ids.size(), slots));
    word_ids_.insert(word_ids_.end(), ids.begin(), ids.end());
    word_ids_.push_back(0);
  }
  return starts;
}

bool CodedRows::plain() const {
  return std::ranges::all_of(coding_->layout.column(), [](const TableLayout::Column& column) {
    return KindOf(column) == ColumnKind::kNumber && !column.missing_flag();
  });
}

void CodedRows::ExpandCell(size_t position, size_t row, double code, double* out) const {
  const TableLayout::Column& column = coding_->layout.column(static_cast<int>(position));
  const ColumnKind kind = KindOf(column);
  if (kind == ColumnKind::kNumber) *out = std::isnan(code) ? column.fill() : code;
  for (const TableLayout::DatePart& part : column.date()) {
    const std::vector<Moment>& other = moments_[part.has_since() ? part.since() : position];
    const double value = PartOf(part, moments_[position][row], other.at(row));
    *out++ = std::isnan(value) ? part.fill() : std::clamp(value, part.lower(), part.upper());
  }
  if (std::isnan(code) || code == kUnseenCategory) return;
  if (kind == ColumnKind::kOneHot) out[static_cast<size_t>(code)] = 1;
  if (kind == ColumnKind::kEmbedded) *out = code + 1;
  if (kind != ColumnKind::kWords) return;
  for (auto i = static_cast<size_t>(code); word_ids_[i] != 0; ++i) *out++ = word_ids_[i];
}

Tensor CodedRows::Expand(std::span<const int32_t> rows) const {
  Tensor samples({rows.size(), width()}, kFloat64);
  auto* out = samples.mutable_data<double>();
  const size_t columns = codes_.shape(1);
  const auto* const codes = codes_.data<double>();
  for (const int32_t row : rows) {
    const double* const own = codes + (static_cast<size_t>(row) * columns);
    for (size_t i = 0; const TableLayout::Column& column : coding_->layout.column()) {
      const double code = own[i];
      ExpandCell(i++, row, code, out);
      out += ColumnWidth(column);
      if (column.missing_flag()) out[-1] = std::isnan(code) ? 1 : 0;
    }
  }
  return samples;
}

uint32_t CodedRows::Checksum() const {
  std::vector<int32_t> counts;
  for (const auto& column : coding_->layout.column()) counts.push_back(column.category_size());
  return ExtendChecksum(ExtendChecksum(ExtendChecksum(0, counts), codes_), word_ids_);
}

}  // namespace singa
