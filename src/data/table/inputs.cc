#include "data/table/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

#include "data/standardizer.h"
#include "data/table/column.h"
#include "data/table/dates.h"
#include "data/table/numbers.h"
#include "data/table/vocabulary.h"
#include "data/table/words.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

bool IsGap(double number) { return std::isnan(number); }

double MedianOf(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  if (values.size() % 2 == 1) return *middle;
  return *std::max_element(values.begin(), middle) / 2 + *middle / 2;
}

void AddScaling(double mean, double deviation, ModelInfo& info) {
  info.mutable_preprocessing()->add_mean(mean);
  info.mutable_preprocessing()->add_std(deviation);
}

/// The range of the values, less any that lie far beyond all but a thousandth of them.
std::pair<double, double> UsualRange(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t rare = values.size() < 100 ? 0 : 1 + (values.size() / 1000);
  const double low = values[rare];
  const double high = values[values.size() - 1 - rare];
  if (low == high) return {values.front(), values.back()};
  const double margin = (high / 2) - (low / 2);
  return {std::max(values.front(), low - margin), std::min(values.back(), high + margin)};
}

/// Gives a column or a date's part its fill and bounds, from the training rows that have a value.
template <class Number>
Standardizer FitNumber(const InputFitter& fitter, std::vector<double> values,
                       const std::string& name, Number& number) {
  number.set_fill(MedianOf(values));
  if (fitter.bound_outliers) {
    const auto [lower, upper] = UsualRange(values);
    number.set_lower(lower);
    number.set_upper(upper);
    for (double& value : values) value = std::clamp(value, lower, upper);
  }
  values.resize(fitter.split.train.size(), number.fill());
  const Standardizer found = StandardizerOf(values, "the values of column " + InQuotes(name));
  AddScaling(found.mean, found.constant ? kDeviationOfConstant : found.deviation, fitter.info);
  return found;
}

/// How many training rows have each category, and last how many have none.
std::vector<size_t> CountCategories(const Categories& all, const RowSplit& split) {
  std::vector<size_t> counts(all.names.size() + 1);
  for (const int32_t code : split.TrainingPart(all.codes))
    ++(code == Categories::kMissing ? counts.back() : counts[code]);
  return counts;
}

std::string NameOfPart(const TableLayout::DatePart& part, const TableLayout& layout) {
  constexpr const char* kNames[] = {"the date", "the day of the year", "the day of the month",
                                    "the weekday", "the hour"};
  return part.has_since()
             ? "the hours since " + InQuotes(layout.column(static_cast<int>(part.since())).name())
             : kNames[part.kind()];
}

/// What a column's values come to, in the words of a message.
struct ColumnFacts {
  /// The missing cells in the file, and in its training rows.
  size_t gaps, training_gaps;
  bool constant;
  std::string fill;
};

/// Gives the column its flag if it is to have one, and returns what to say of its missing values.
std::string FinishColumn(const InputFitter& fitter, const ColumnFacts& facts,
                         TableLayout::Column& column) {
  if (fitter.info.table().mark_missing() && facts.training_gaps > 0) {
    column.set_missing_flag(true);
    AddScaling(0, 1, fitter.info);
    return fmt::format("; {} missing, and marked as such", facts.gaps);
  }
  const std::string place = fmt::format("{}: column {}", fitter.path, InQuotes(column.name()));
  const bool many_gaps = facts.training_gaps >= std::max<size_t>(5, fitter.split.train.size() / 20);
  if (many_gaps || (facts.constant && facts.training_gaps > 0)) {
    Warn(fmt::format(
        "{} is missing in {}, which the net cannot tell from {}{}; set data.table.mark_missing to "
        "true, so that it can",
        place, Counted(facts.gaps, "row"), facts.fill, facts.constant ? ", its only value" : ""));
  } else if (facts.constant) {
    Warn(
        fmt::format("{} is {} in every training row, so nothing can be learnt from it; list it in "
                    "data.ignore_column, or add rows where it differs",
                    place, facts.fill));
  }
  return facts.gaps == 0 ? "" : fmt::format("; {} missing, filled with {}", facts.gaps, facts.fill);
}

/// Of rising `values`, widens [low, high] to the nearer of its neighbours, and returns that.
double WidenToNearest(const std::vector<double>& values, size_t& low, size_t& high) {
  const bool down = high + 1 == values.size() ||
                    (low > 0 && values[low] - values[low - 1] < values[high + 1] - values[high]);
  return down ? values[--low] : values[++high];
}

/// Going outwards from [low, high], the first value past a gap that is `ranges` times as wide as
/// all that lies before it.
std::optional<double> FirstPastGap(const std::vector<double>& values, size_t low, size_t high,
                                   double ranges) {
  while (low > 0 || high + 1 < values.size()) {
    const double range = values[high] - values[low];
    const double next = WidenToNearest(values, low, high);
    if (values[high] - values[low] - range > ranges * range) return next;
  }
  return std::nullopt;
}

std::optional<double> FindOutlier(std::vector<double> rows) {
  std::erase_if(rows, IsGap);
  std::ranges::sort(rows);
  std::vector<double> values;
  std::ranges::unique_copy(rows, std::back_inserter(values));
  const size_t count = values.size();
  if (count >= 6) {
    if (const auto far = FirstPastGap(values, count / 5, count - 1 - count / 5, kFarRanges))
      return far;
  }
  // Of a scale's few values, those that most rows have are the middle, and the usual codes for "no
  // data" never are. Such values have gaps by design, as in 1, 2, 10, so it takes a wider one.
  constexpr double kFarOnAScale = 15;
  std::erase_if(rows, [](double x) { return std::abs(x) == 999 || std::abs(x) == 9999; });
  if (count < 3 || count >= 20 || rows.size() < 3 * count) return std::nullopt;
  size_t low = std::ranges::find(values, rows[rows.size() / 5]) - values.begin();
  size_t high = std::ranges::find(values, rows[rows.size() - 1 - rows.size() / 5]) - values.begin();
  if (low == high && std::ranges::count(rows, WidenToNearest(values, low, high)) < 3)
    return std::nullopt;
  return FirstPastGap(values, low, high, kFarOnAScale);
}

}  // namespace

void WarnOfOutlier(const Table& table, const TextColumn& cells, const std::vector<double>& numbers,
                   const std::string& path) {
  const std::optional<double> outlier = FindOutlier(numbers);
  if (!outlier) return;
  const size_t row = std::ranges::find(numbers, *outlier) - numbers.begin();
  Warn(fmt::format(
      "{}: {}: {} is far from the column's other values, and blurs the differences among them; "
      "correct it, or list it in data.table.missing if it stands for no value",
      path, table.Place(row, cells), InQuotes(cells[row])));
}

std::optional<std::string> InputFitter::AddNumbers(const TextColumn& cells, char decimal_mark,
                                                   const std::optional<std::string>& unit) {
  std::vector<double> all = ReadNumbers(
      table, cells, decimal_mark, missing,
      "correct it, list it in data.table.missing if it means a missing value, or list the column "
      "in data.table.amount_column (if all its numbers have one unit), data.table.category_column "
      "or data.ignore_column");
  std::vector<double> values = split.TrainingPart(all);
  const size_t training_gaps = std::erase_if(values, IsGap);
  if (values.empty()) return std::nullopt;
  WarnOfOutlier(table, cells, all, path);
  const size_t gaps = std::erase_if(all, IsGap);

  TableLayout::Column& column = *info.mutable_table()->add_column();
  column.set_name(cells.name);
  const auto [mean, deviation, constant] = FitNumber(*this, std::move(values), cells.name, column);
  if (unit) column.set_unit(*unit);
  const auto [least, greatest] = std::ranges::minmax(all);
  column.set_least(least);
  column.set_greatest(greatest);
  return fmt::format(
      "number{}, mean {:.6g}, std {:.6g}{}", unit && !unit->empty() ? " in " + InQuotes(*unit) : "",
      mean, constant ? 0 : deviation,
      FinishColumn(*this, {gaps, training_gaps, constant, fmt::format("{:.6g}", column.fill())},
                   column));
}

std::optional<std::string> InputFitter::AddCategories(const TextColumn& cells) {
  const Categories all(cells, missing, true);
  std::vector<size_t> counts = CountCategories(all, split);
  const size_t training_gaps = counts.back();
  counts.pop_back();
  std::vector<std::string> names;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) names.push_back(all.names[i]);
  }
  if (names.empty()) return std::nullopt;
  all.WarnOfSpellings(fmt::format("{}: column {}", path, InQuotes(cells.name)));
  const std::string& fill = all.names[std::ranges::max_element(counts) - counts.begin()];

  TableLayout::Column& column = *info.mutable_table()->add_column();
  column.set_name(cells.name);
  column.set_fill_category(fill);
  column.set_as_text(true);
  for (const std::string& name : names) {
    column.add_category(name);
    AddScaling(0, 1, info);
  }
  const size_t gaps = std::ranges::count(all.codes, Categories::kMissing);
  return fmt::format(
      "{} {}: {}{}", names.size(), names.size() == 1 ? "category" : "categories", ListNames(names),
      FinishColumn(*this, {gaps, training_gaps, names.size() == 1, InQuotes(fill)}, column));
}

std::optional<std::string> InputFitter::AddEmbedded(const TextColumn& cells) {
  const Categories all(cells, missing, true);
  const std::vector<size_t> counts = CountCategories(all, split);
  TableLayout::Column column;
  for (size_t i = 0; i < all.names.size(); ++i) {
    if (counts[i] > 1) column.add_category(all.names[i]);
  }
  if (column.category().empty()) return std::nullopt;
  all.WarnOfSpellings(fmt::format("{}: column {}", path, InQuotes(cells.name)));
  column.set_name(cells.name);
  column.set_as_text(true);
  column.set_embedded(true);
  AddScaling(0, 1, info);
  const size_t gaps = std::ranges::count(all.codes, Categories::kMissing);
  std::string note =
      fmt::format("{} categories, of which the {} that recur are embedded{}", all.names.size(),
                  column.category_size(),
                  FinishColumn(*this, {gaps, counts.back(), false, "an unknown one"}, column));
  *info.mutable_table()->add_column() = std::move(column);
  return note;
}

std::optional<std::string> InputFitter::AddWords(const TextColumn& cells) {
  std::vector<std::string_view> texts;
  for (const int32_t row : split.train) {
    if (!missing(cells[row])) texts.push_back(cells[row]);
  }
  TableLayout::Column column;
  FitWords(texts, &column);
  if (column.word().empty()) return std::nullopt;
  column.set_name(cells.name);
  for (uint32_t i = 0; i < column.slots(); ++i) AddScaling(0, 1, info);
  size_t gaps = 0;
  for (size_t row = 0; row < cells.size(); ++row) gaps += missing(cells[row]) ? 1 : 0;
  std::string note = fmt::format(
      "text, with {} words, stems and pairs that recur{}", column.word_size(),
      FinishColumn(*this, {gaps, split.train.size() - texts.size(), false, "no words"}, column));
  *info.mutable_table()->add_column() = std::move(column);
  return note;
}

std::optional<std::string> InputFitter::AddDates(const TextColumn& cells) {
  using Part = TableLayout::DatePart;
  constexpr size_t kMostDifferences = 5;
  TableLayout& layout = *info.mutable_table();
  std::optional<bool> has_dates;
  std::vector<Moment> all = ReadMoments(table, cells, layout.date_order(), missing, &has_dates);
  const size_t training_gaps = std::ranges::count_if(split.TrainingPart(all), IsGap, &Moment::days);
  if (training_gaps == split.train.size()) return std::nullopt;
  TableLayout::Column& column = *layout.add_column();
  column.set_name(cells.name);
  if (has_dates == false) column.set_time_only(true);
  for (const Moment& moment : all) {
    if (moment.offset && std::ranges::count(column.utc_offset(), *moment.offset) == 0)
      column.add_utc_offset(*moment.offset);
  }

  std::vector<std::string> names;
  const auto add = [&](Part::Kind kind, std::optional<int> since,
                       const std::vector<Moment>& other) {
    Part part;
    part.set_kind(kind);
    if (since) part.set_since(*since);
    std::vector<double> values;
    values.reserve(split.train.size());
    for (const int32_t row : split.train) values.push_back(PartOf(part, all[row], other[row]));
    std::erase_if(values, IsGap);
    // The first part stays even if it never varies, as a column of numbers does.
    const bool varies = std::ranges::adjacent_find(values, std::not_equal_to()) != values.end();
    if (!varies && !names.empty()) return;
    FitNumber(*this, std::move(values), cells.name, part);
    names.push_back(NameOfPart(part, layout));
    *column.add_date() = part;
  };
  for (const Part::Kind kind : {Part::DAYS, Part::DAY_OF_YEAR, Part::DAY_OF_MONTH, Part::WEEKDAY}) {
    if (!column.time_only()) add(kind, {}, all);
  }
  add(Part::HOUR, {}, all);
  for (size_t i = dates.size() - std::min(dates.size(), kMostDifferences); i < dates.size(); ++i) {
    const auto& [position, days] = dates[i];
    if (layout.column(position).time_only() == column.time_only())
      add(Part::HOURS_SINCE, position, days);
  }
  const size_t gaps = std::ranges::count_if(all, IsGap, &Moment::days);
  dates.emplace_back(layout.column_size() - 1, std::move(all));
  return fmt::format("{}, as {}{}", column.time_only() ? "times" : "dates", fmt::join(names, ", "),
                     FinishColumn(*this, {gaps, training_gaps, false, "the medians"}, column));
}

}  // namespace singa
