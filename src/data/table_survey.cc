#include "data/table_survey.h"

#include <algorithm>
#include <cmath>

#include "data/table_column.h"
#include "data/table_file.h"
#include "singa-like/core/error.h"

namespace singa {

TableSurvey SurveyTable(const std::string& path) {
  SourceConf source;
  source.set_path(path);
  const Table table = At(path, [&] { return LoadTable(source, {}); });
  const MissingWords missing;
  TableSurvey survey{table.rows(), {}};
  for (const TextColumn& column : table.columns) {
    const Categories values(column, missing);
    const auto whole = [](const std::string& name) {
      const double number = *ParseNumber(name);
      return number == std::floor(number);
    };
    survey.columns.push_back(
        {column.name, JudgeColumn(column, missing).kind, values.names.size(),
         static_cast<size_t>(std::ranges::count(values.codes, Categories::kMissing)),
         !values.names.empty() && values.all_numbers && std::ranges::all_of(values.names, whole)});
  }
  return survey;
}

}  // namespace singa
