#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "data/table/coded_rows.h"

namespace singa {

/// Rows, each with its cells' text by column name, as float64 samples [rows, SampleWidth].
Tensor EncodeRows(const std::shared_ptr<const TableCoding>& coding,
                  const std::vector<std::map<std::string, std::string>>& rows);

/// The same rows' cells in a layout's column of text.
std::vector<std::string> TextsOfRows(const TableLayout& layout,
                                     const std::vector<std::map<std::string, std::string>>& rows);

}  // namespace singa
