#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/table/records.h"

namespace singa {

struct TableHeader {
  char separator;
  Record record;
  /// The fields of each row. It differs from the header's where only one of the two ends in
  /// separators.
  size_t row_width;
};

/// Judges by the first records which separator `text` has, and which record names its columns.
TableHeader FindHeader(std::string_view text, const std::vector<std::string>& expected);

}  // namespace singa
