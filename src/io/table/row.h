#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// The most values that a row may give: one for each number and for each category.
inline constexpr size_t kMaxTableWidth = 1'000'000;

/// The values that a column gives a sample.
inline size_t ColumnWidth(const TableLayout::Column& column) {
  return std::max(column.category_size(), 1) + (column.missing_flag() ? 1 : 0);
}

/// The values of a sample. It rejects a layout that makes no sense, as a damaged file's might.
size_t SampleWidth(const TableLayout& layout);

/// Rows, each with its cells' text by column name, as float64 samples [rows, SampleWidth].
/// `scaling` is as CodedRows takes it.
Tensor EncodeRows(const TableLayout& layout,
                  const std::vector<std::map<std::string, std::string>>& rows,
                  const Preprocessing& scaling = {});

}  // namespace singa
