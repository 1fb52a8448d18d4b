#include "io/table/numbers.h"

#include <limits>

#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {

std::optional<char> DecimalMarkSetting(const std::string& setting) {
  if (setting.empty()) return std::nullopt;
  Require(setting == "." || setting == ",", R"(table.decimal_mark must be "." or ",", got {})",
          InQuotes(setting));
  return setting.front();
}

char FindDecimalMark(const Table& table, const std::vector<size_t>& columns,
                     const MissingWords& missing, std::optional<char> usual) {
  // The first cell of each sort, with its place.
  std::string point;
  std::string comma;
  std::string doubt;
  for (const size_t index : columns) {
    const TextColumn& column = table.columns[index];
    for (size_t row = 0; row < table.rows(); ++row) {
      const std::string_view cell = column[row];
      const bool has_comma = cell.find(',') != std::string_view::npos;
      const bool has_point = cell.find('.') != std::string_view::npos;
      if ((!has_comma && !has_point) || missing(cell)) continue;
      const auto by_point = ParseNumber(cell, '.');
      const auto by_comma = ParseNumber(cell, ',');
      if (by_point == by_comma) continue;
      if (by_point && by_comma && !has_comma && table.separator == ',') continue;
      std::string& first = !by_comma ? point : !by_point ? comma : doubt;
      if (first.empty()) first = fmt::format("{} in {}", InQuotes(cell), table.Place(row, column));
    }
  }
  Require(point.empty() || comma.empty(),
          "{} needs a decimal point, but {} needs a decimal comma; write all numbers in one way",
          point, comma);
  if (!point.empty()) return '.';
  if (!comma.empty()) return ',';
  Require(usual || doubt.empty(),
          "{} is ambiguous: its mark may start the decimals or set thousands apart, and no other "
          "number shows which; train with data.table.decimal_mark set to \".\" or \",\", or write "
          "it as 1234 or as 1.2340",
          doubt);
  return usual.value_or('.');
}

std::vector<double> ReadNumbers(const Table& table, const TextColumn& column, char mark,
                                const MissingWords& missing, const std::string& remedy) {
  std::vector<double> values(table.rows(), std::numeric_limits<double>::quiet_NaN());
  for (size_t row = 0; row < values.size(); ++row) {
    const std::string_view cell = column[row];
    if (missing(cell)) continue;
    const auto value = ParseNumber(cell, mark);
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
