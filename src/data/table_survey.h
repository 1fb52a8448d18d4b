#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace singa {

struct ColumnSurvey {
  std::string name;
  /// kIdentifier stands for all that training leaves out: identifiers, free text, dates, and a
  /// column with no values.
  enum Kind { kNumber, kCategory, kIdentifier } kind;
  /// Its different values, and its cells with none.
  size_t distinct, missing;
  bool whole_numbers;
};

struct TableSurvey {
  size_t rows;
  std::vector<ColumnSurvey> columns;
};

/// What a job with no table settings would make of each column of a file.
TableSurvey SurveyTable(const std::string& path);

}  // namespace singa
