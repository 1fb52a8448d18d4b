#include "data/table/survey.h"

#include <algorithm>
#include <cmath>

#include "data/table/column.h"
#include "data/table/file.h"
#include "singa-like/core/error.h"

namespace singa {

TableSurvey SurveyTable(const DataConf& conf) {
  const Table table = At(conf.train().path(), [&] { return LoadTrainingTable(conf); });
  const MissingWords missing(conf.table().missing());
  TableSurvey survey{table.rows(), {}};
  for (const TextColumn& column : table.columns) {
    const Categories values(column, missing, false);
    const auto whole = [](const std::string& name) {
      const double number = *ParseNumber(name);
      return number == std::floor(number);
    };
    const bool numbers = !values.names.empty() && values.all_numbers;
    const size_t distinct = values.names.size();
    const Amounts amounts(column, missing);
    size_t words = 0;
    for (size_t row = 0; row < column.size(); ++row)
      words += column[row].empty() ? 0 : std::ranges::count(column[row], ' ') + 1;
    survey.columns.push_back(
        {.name = column.name,
         .kind = JudgeColumn(column, missing).kind,
         .distinct = distinct,
         .missing = static_cast<size_t>(std::ranges::count(values.codes, Categories::kMissing)),
         .whole_numbers = numbers && std::ranges::all_of(values.names, whole),
         .codes = numbers && std::ranges::any_of(values.names, IsZeroPadded) &&
                  distinct <= kMaxCategories && 2 * distinct <= table.rows(),
         .amounts = amounts.count,
         .other_words = amounts.others,
         .merged = values.merged,
         .mixed_units = !amounts.mixed.empty(),
         .words = static_cast<double>(words) / static_cast<double>(table.rows())});
  }
  return survey;
}

}  // namespace singa
