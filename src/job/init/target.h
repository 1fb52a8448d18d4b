// Which columns of a table a first job predicts, and whether they hold classes.
#pragma once

#include <vector>

#include "data/table/survey.h"
#include "job/init/draft.h"

namespace singa {

inline constexpr size_t kFewClasses = 20;

/// Whether nearly all that is no number in it is an amount, such as $1,200.
inline bool HoldsAmounts(const ColumnSurvey& column) {
  return column.amounts > 9 * column.other_words;
}

/// Whether numbers stand for classes: there are two, or they are whole, few and recur.
inline bool NumbersAreClasses(bool whole, size_t distinct, size_t most, size_t rows) {
  return whole && (distinct == 2 || (distinct <= most && rows >= 5 * distinct));
}

struct TableTargets {
  std::vector<const ColumnSurvey*> columns;
  /// Why the column was guessed, or null if the user named it.
  const char* reason = nullptr;
  bool classifies = false;
};

/// Those that `conf` names, or else one that is guessed or asked for. `conf` then names them.
TableTargets ChooseTargets(const TableSurvey& table, const Draft& draft, DataConf* conf);

/// A comment with the columns that could have been the target.
void ListOtherTargets(const TableSurvey& table, const ColumnSurvey& target, Draft* draft);

}  // namespace singa
