// What a model file says about reading a table's rows. Loading a model checks it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "singa-like/proto/model.pb.h"

namespace singa {

/// A job's table.decimal_mark, if it is not empty.
std::optional<char> DecimalMarkSetting(const std::string& setting);

/// The most values that a row may give: one for each number and for each category.
inline constexpr size_t kMaxTableWidth = 1'000'000;

enum class ColumnKind { kNumber, kOneHot, kEmbedded, kDate, kWords, kTokens };
ColumnKind KindOf(const TableLayout::Column& column);

/// The values that a column gives a sample.
size_t ColumnWidth(const TableLayout::Column& column);

/// Whether some of a sample's values are ids, which only the layer "columns" can read.
bool HasIds(const TableLayout& layout);

/// The columns that a model predicts. A net that was fitted on arrays may know none.
std::vector<std::string> TargetNames(const TableLayout& layout);

/// For each column, the positions in a sample of the values that depend on it.
std::vector<std::vector<size_t>> ValuesOfColumns(const TableLayout& layout);

/// The values of a sample. It rejects a layout that makes no sense, as a damaged file's might.
size_t SampleWidth(const TableLayout& layout);

}  // namespace singa
