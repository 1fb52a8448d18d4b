#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "singa-like/proto/job.pb.h"

namespace singa {

struct ColumnSurvey {
  std::string name;
  /// kIdentifier stands for all that training leaves out unless a setting lists it: identifiers,
  /// free text, dates, and a column with no values.
  enum Kind { kNumber, kCategory, kIdentifier } kind;
  /// Its different values, and its cells with none.
  size_t distinct, missing;
  bool whole_numbers;
  /// Whether its numbers have leading zeros and recur, as postal codes do.
  bool codes = false;
  /// Its cells with the unit that the first has, and those that are no numbers even without that.
  size_t amounts = 0, other_words = 0;
  /// As in Categories.
  std::optional<std::pair<std::string, std::string>> merged = {};
  /// Whether its numbers may be in different units, as 900 and 1.2K are.
  bool mixed_units = false;
  /// The mean number of words in a cell.
  double words = 0;
  /// Whether it holds dates or times, and whether it holds text of several words.
  bool dates = false, phrases = false;
  /// The share of its values' cells whose value is in another cell too.
  double recurring = 0;
  /// Whether its name ends in a word such as "id" or "code".
  bool named_as_code = false;
  /// Whether each value is yes or no, as ParseYesOrNo takes them.
  bool yes_or_no = false;
  /// What its cells seem to have between labels, if they hold several.
  std::string label_separator = {};
};

struct TableSurvey {
  size_t rows;
  std::vector<ColumnSurvey> columns;
};

/// What training would make of each column of conf.train, but for the settings that name columns.
TableSurvey SurveyTable(const DataConf& conf);

}  // namespace singa
