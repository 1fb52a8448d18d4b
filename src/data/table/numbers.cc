#include "data/table/numbers.h"

#include <algorithm>
#include <limits>

#include "io/table_layout.h"
#include "io/text.h"
#include "singa-like/core/error.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// Whether it is the sign of a currency whose countries mostly write a decimal point.
bool GoesWithPoint(const std::string& unit) {
  return (unit.ends_with('$') && unit != "R$") || unit == "£" || unit == "¥" || unit == "₹";
}

}  // namespace

MarkEvidence::MarkEvidence(const Table& table, const std::vector<size_t>& columns,
                           const MissingWords& missing)
    : separator_(table.separator), from_file_(!table.lines.empty()) {
  // The first cell of each sort, with its place.
  std::string point;
  std::string comma;
  for (const size_t index : columns) {
    const TextColumn& column = table.columns[index];
    for (size_t row = 0; row < table.rows() && !column.typed; ++row) {
      const std::string_view cell = column[row];
      const size_t mark = cell.find_first_of(".,");
      if (mark == std::string_view::npos || missing(cell)) continue;
      const auto by_point = ParseNumber(cell, '.');
      const auto by_comma = ParseNumber(cell, ',');
      if (by_point == by_comma) continue;
      std::string& first = !by_comma ? point : !by_point ? comma : doubt_;
      const bool new_doubt =
          &first == &doubt_ && doubtful_marks_.find(cell[mark]) == std::string::npos;
      if (new_doubt) doubtful_marks_ += cell[mark];
      commas_in_prices_ &= &first != &doubt_ || cell[mark] == '.' || GoesWithPoint(column.unit);
      if (first.empty() || new_doubt)
        first = fmt::format("{} in {}", InQuotes(cell), table.Place(row, column));
    }
  }
  Require(point.empty() || comma.empty(),
          "{} needs a decimal point, but {} needs a decimal comma; write all numbers in one way",
          point, comma);
  if (!point.empty()) certain_ = '.';
  if (!comma.empty()) certain_ = ',';
}

std::optional<char> MarkEvidence::Shown() const {
  if (certain_ || doubt_.empty()) return certain_;
  Require(commas_in_prices_ && (separator_ == ',' || (separator_ != ';' && OnlyHas(','))),
          "{} is ambiguous: its mark may start the decimals or set thousands apart, and no other "
          "number shows which; set data.table.decimal_mark to \".\" or \",\" with --set or in the "
          "job, or write it as 1234 or as 1.2340",
          doubt_);
  return '.';
}

char MarkEvidence::For(const TableLayout& layout, const std::string& place) const {
  if (certain_ || doubt_.empty()) return certain_.value_or('.');
  const std::optional<char> stated = DecimalMarkSetting(layout.decimal_mark());
  const std::optional<char> trained =
      stated ? stated : DecimalMarkSetting(layout.file_decimal_mark());
  if (!trained) return Shown().value_or('.');
  const char mark = Choose(layout, *trained);
  if (!from_file_) return mark;
  // The training file may have been like this one, for all that such a model tells.
  if (mark == '.' && *trained == ',' && OnlyHas('.') && !layout.has_file_separator()) {
    Warn(fmt::format(
        "{}{} is read with a decimal point, as the file is separated by commas; if the point "
        "sets thousands apart, add --set data.table.decimal_mark=,",
        place, doubt_));
  }
  // A file with one decimal mark need not use the other for thousands. A job that states its mark
  // for numbers so large probably does, and so do prices and comma-separated files.
  const auto large = [](const TableLayout::Column& column) { return column.greatest() >= 1000; };
  const bool usual = (stated && std::ranges::any_of(layout.column(), large)) ||
                     (mark == '.' && (separator_ == ',' || commas_in_prices_));
  if (const char other = mark == '.' ? ',' : '.'; OnlyHas(other) && !usual) {
    Warn(fmt::format(
        "{0}{1} is read as thousands, since the training file's decimal mark is \"{2}\" and no "
        "number here shows one; if it has decimals, write them with \"{2}\", or give predict or "
        "eval --set data.table.decimal_mark={3}",
        place, doubt_, mark, other));
  }
  return mark;
}

char MarkEvidence::Choose(const TableLayout& layout, char trained) const {
  const bool stated = !layout.decimal_mark().empty();
  if (!from_file_) return !stated && OnlyHas('.') ? '.' : trained;
  if (layout.file_separator() == std::string(1, separator_)) return trained;
  if (separator_ == ',' && OnlyHas('.')) return '.';
  return stated || OnlyHas(trained) ? trained : Shown().value_or('.');
}

void RemoveUnit(const std::string& unit, const Table& table, TextColumn& column,
                const MissingWords& missing) {
  TextColumn bare;
  bare.name = column.name;
  bare.unit = unit;
  bare.typed = column.typed;
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string_view cell = column[row];
    const std::optional<Amount> amount = missing(cell) ? std::nullopt : SplitAmount(cell);
    if (amount && !amount->unit.empty() && !SameUnit(amount->unit, unit)) {
      Reject("{}: {} has the unit {}, but the column's {}; convert it", table.Place(row, column),
             InQuotes(cell), InQuotes(amount->unit),
             unit.empty() ? "numbers have none" : "is " + InQuotes(unit));
    }
    if (unit == "%" && !missing(cell) && ParseNumber(cell).value_or(0) != 0) {
      Reject("{0}: {1} may be {1}% or a hundred times that; write it with a percent sign",
             table.Place(row, column), cell);
    }
    bare.Add(amount ? amount->number : cell);
  }
  column = std::move(bare);
}

std::vector<double> ReadNumbers(const Table& table, const TextColumn& column, char mark,
                                const MissingWords& missing, const std::string& remedy) {
  std::vector<double> values(table.rows(), std::numeric_limits<double>::quiet_NaN());
  for (size_t row = 0; row < values.size(); ++row) {
    const std::string_view cell = column[row];
    if (missing(cell)) continue;
    const auto value = ParseNumber(cell, column.typed ? '.' : mark);
    if (!value) {
      const char* const wanted = !ParseNumber(cell) ? "a finite number"
                                 : mark == '.'      ? "a number with a decimal point"
                                                    : "a number with a decimal comma";
      Reject("{}: expected {}, got {}; {}", table.Place(row, column), wanted, InQuotes(cell),
             remedy);
    }
    values[row] = *value;
  }
  return values;
}

}  // namespace singa
