// What a model file says about reading a table's rows. Loading a model checks it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "singa-like/proto/model.pb.h"

namespace singa {

/// A job's table.decimal_mark, if it is not empty.
std::optional<char> DecimalMarkSetting(const std::string& setting);

/// The most values that a row may give: one for each number and for each category.
inline constexpr size_t kMaxTableWidth = 1'000'000;

/// The values that a column gives a sample.
inline size_t ColumnWidth(const TableLayout::Column& column) {
  return std::max(column.category_size(), 1) + (column.missing_flag() ? 1 : 0);
}

/// For each column, the positions in a sample of the values that depend on it.
std::vector<std::vector<size_t>> ValuesOfColumns(const TableLayout& layout);

/// The values of a sample. It rejects a layout that makes no sense, as a damaged file's might.
size_t SampleWidth(const TableLayout& layout);

}  // namespace singa
