// What a column of a training table is, judged by all of its cells.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/table/cell.h"
#include "data/table/survey.h"
#include "data/table/table.h"

namespace singa {

/// A column with more different values is not taken for categories, unless a job says so.
inline constexpr size_t kMaxCategories = 1000;

/// A column's different values. If all are numbers they are in numerical order; else they are in
/// the order of their code points.
struct Categories {
  /// If all are numbers, 3.1 and 3.10 are one value, unless they are codes and taken `as_text`.
  Categories(const TextColumn& column, const MissingWords& missing, bool as_text);

  /// Warns, after `place`, of values that may be one value in two spellings, or the reverse.
  void WarnOfSpellings(const std::string& place) const;

  static constexpr int32_t kMissing = -1;

  std::vector<std::string> names;
  /// Each row's position in `names`, or kMissing.
  std::vector<int32_t> codes;
  bool all_numbers = true;
  /// Two spellings, such as 042 and 42, that count as one number but may be two codes.
  std::optional<std::pair<std::string, std::string>> merged;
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

/// "id" for "customer_id" and for "CustomerID".
std::string LastWordOf(std::string_view name);

/// What the cells of a column that are amounts, such as $1,200, have in common.
struct Amounts {
  Amounts(const TextColumn& column, const MissingWords& missing);

  /// The first one's.
  std::string unit;
  /// The cells with that unit, and those that are neither such amounts nor numbers.
  size_t count = 0, others = 0;
  /// Two cells that may be in different units, as in `"900" and "1.2K"`, or empty. Only a currency
  /// may be left out, or the unit of a zero.
  std::string mixed;
};

}  // namespace singa
