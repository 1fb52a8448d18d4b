#include "data/table/survey.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "data/table/column.h"
#include "data/table/dates.h"
#include "data/table/file.h"
#include "data/table/labels.h"
#include "data/table/words.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

constexpr std::string_view kCodeWords[] = {"id", "code", "zip", "zipcode", "postcode"};

/// A few stray words do not keep a column from holding dates, and reading it then names them.
bool AreDates(const std::vector<std::string>& values) {
  const size_t most_strays = std::min<size_t>(3, values.size() / 10);
  size_t strays = 0;
  for (const std::string& value : values) {
    if (!IsMoment(value) && (++strays > most_strays || ParseNumber(value))) return false;
  }
  return !values.empty();
}

/// Codes such as "AB-123" have no spaces or the like between their parts.
bool ArePhrases(const std::vector<std::string>& values) {
  const size_t stride = (values.size() / 1000) + 1;
  size_t seen = 0;
  size_t words = 0;
  for (size_t i = 0; i < values.size(); i += stride, ++seen) {
    const auto parts_words = [](unsigned char c) {
      return c >= 0x80 || c == ' ' || c == '|' || c == ';' || c == ',';
    };
    words += std::ranges::any_of(values[i], parts_words) ? WordsOf(values[i]).size() : 1;
  }
  return words >= 2 * std::max<size_t>(seen, 1);
}

double RecurringShare(const Categories& values) {
  std::vector<size_t> counts(values.names.size());
  double filled = 0;
  for (const int32_t code : values.codes) {
    if (code == Categories::kMissing) continue;
    ++counts[code];
    ++filled;
  }
  return filled == 0 ? 0 : 1 - (static_cast<double>(std::ranges::count(counts, 1)) / filled);
}

/// Labels that are joined make more combinations than there are labels, and some also stand alone.
std::string LabelSeparatorOf(const Categories& values) {
  for (const std::string_view separator : {"|", ";", ","}) {
    std::set<std::string_view> joined;
    std::set<std::string_view> all;
    size_t shared = 0;
    for (const std::string& value : values.names) {
      const std::vector<std::string_view> labels = SplitLabels(value, separator);
      all.insert(labels.begin(), labels.end());
      if (labels.size() > 1) joined.insert(labels.begin(), labels.end());
    }
    for (const std::string& value : values.names) shared += joined.count(value);
    if (shared > 1 && all.size() < values.names.size()) return std::string(separator);
  }
  return "";
}

}  // namespace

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
         .words = static_cast<double>(words) / static_cast<double>(table.rows()),
         .dates = AreDates(values.names),
         .phrases = !numbers && ArePhrases(values.names),
         .recurring = RecurringShare(values),
         .named_as_code = std::ranges::count(kCodeWords, LastWordOf(column.name)) > 0,
         .yes_or_no = std::ranges::all_of(
             values.names, [](const std::string& name) { return ParseYesOrNo(name).has_value(); }),
         .label_separator = numbers || amounts.count > 0 ? "" : LabelSeparatorOf(values)});
  }
  return survey;
}

}  // namespace singa
