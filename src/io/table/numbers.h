// From columns of text to numbers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/table/cell.h"
#include "io/table/table.h"

namespace singa {

/// A job's table.decimal_mark, if it is not empty.
std::optional<char> DecimalMarkSetting(const std::string& setting);

/// The decimal mark that the numbers in these columns show. Where they all could have either, as
/// 1.234 and 1,234 could, it is the `usual` one. Without that they are an error, but that 1.234
/// between commas has a decimal point.
char FindDecimalMark(const Table& table, const std::vector<size_t>& columns,
                     const MissingWords& missing, std::optional<char> usual);

/// A column's numbers, with NaN where one is missing. Any other word is an error, whose message
/// ends in `remedy`.
std::vector<double> ReadNumbers(const Table& table, const TextColumn& column, char mark,
                                const MissingWords& missing, const std::string& remedy);

}  // namespace singa
