// What a column of a training table is, judged by all of its cells.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/table_survey.h"
#include "io/table/cell.h"
#include "io/table/table.h"

namespace singa {

/// A column's different values. If all are numbers they are in numerical order, and 1 and 1.0 are
/// one value; else they are in the order of their code points.
struct Categories {
  Categories(const TextColumn& column, const MissingWords& missing);

  /// Warns, after `place`, of values that may be one value in two spellings.
  void WarnOfSpellings(const std::string& place) const;

  static constexpr int32_t kMissing = -1;

  std::vector<std::string> names;
  /// Each row's position in `names`, or kMissing.
  std::vector<int32_t> codes;
  bool all_numbers = true;
};

struct ColumnJudgement {
  /// A column of numbers with a few stray words is kNumber.
  ColumnSurvey::Kind kind;
  /// For kIdentifier, what it holds: "dates or times".
  std::string content = {};
  /// For kCategory, a row with a word, if most have numbers.
  std::optional<size_t> word_among_numbers = {};
  /// For kIdentifier, whether they are numbers.
  bool row_numbers = false;
};

ColumnJudgement JudgeColumn(const TextColumn& column, const MissingWords& missing);

}  // namespace singa
