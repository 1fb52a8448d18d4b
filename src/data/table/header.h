#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/table/records.h"
#include "data/table/table.h"

namespace singa {

struct TableHeader {
  char separator;
  /// Its line is 0 where the table has no header, and then its fields are empty.
  Record record;
  /// The fields of each row. It differs from the header's where only one of the two ends in
  /// separators.
  size_t row_width;
  /// That it may be a row of data after all, or that what stands above it may be.
  std::vector<std::string> warnings = {};
};

/// Judges by the first records which separator `text` has, and which record names its columns.
TableHeader FindHeader(std::string_view text, const TableRequest& request);

}  // namespace singa
